#include "coordinator/rollout/planner.h"

#include <stdio.h>

#include "common/text.h"

#define explain(plan, ...) snprintf((plan)->detail, sizeof((plan)->detail), __VA_ARGS__)

static int wave_parse(char *text, Wave *ret) {
    ret->is_percent = endswith(text, "%");
    if (ret->is_percent)
        text[strlen(text) - 1] = '\0';

    return parse_uint(text, &ret->amount) < 0 || ret->amount == 0 || ret->amount > (ret->is_percent ? 100 : UINT32_MAX)
               ? -EINVAL
               : 0;
}

int waves_parse(const char *text, Waves *ret, Error *error) {
    _cleanup_free_ char *copy = xstrdup(text);
    uint64_t largest[2] = {0};
    Waves waves = {0};

    for (char *cursor = copy, *part; (part = strsep(&cursor, ","));) {
        Wave wave;

        if (waves.count == WAVES_MAX - 1 || wave_parse(text_strip(part), &wave) < 0 ||
            wave.amount <= largest[wave.is_percent])
            return error_set(error, -EINVAL, "the waves must be fewer than %d growing counts or percentages, as in %s",
                             WAVES_MAX, DEFAULT_WAVES);

        largest[wave.is_percent] = wave.amount;
        waves.items[waves.count++] = wave;
    }

    if (!waves.items[waves.count - 1].is_percent || waves.items[waves.count - 1].amount < 100)
        waves.items[waves.count++] = (Wave){100, true};
    *ret = waves;
    return 0;
}

static uint64_t wave_size(Wave wave, uint64_t total) {
    return wave.is_percent ? (wave.amount * total + 99) / 100 : MIN(wave.amount, total);
}

typedef struct Tally {
    uint64_t arrived;
    uint64_t moving; /* on nodes that are in touch: a silent node must not hold up the others */

    /* An example of each. */
    const Member *failed, *on_its_way;
    const PlanNode *refusing, *fetching, *silent;
} Tally;

static void note_node(Tally *tally, const PlanNode *node) {
    if (node->silent)
        tally->silent = node;
    else if (node->staging == STAGING_REFUSED)
        tally->refusing = node;
    else if (node->staging == STAGING_FETCHING)
        tally->fetching = node;
}

static Tally count(const Situation *situation) {
    Tally tally = {0};

    for (size_t i = 0; i < situation->member_count; i++) {
        const Member *member = &situation->members[i];
        const PlanNode *node = &situation->nodes[member->node];

        if (member->standing == MEMBER_ARRIVED)
            tally.arrived++;
        else if (member->standing == MEMBER_FAILED)
            tally.failed = member;
        else if (member->standing == MEMBER_MOVING && !node->silent) {
            tally.moving++;
            tally.on_its_way = member;
        } else
            note_node(&tally, node);
    }

    /* With no sandbox to try it on, the nodes' verdict on the kernel is all there is to go by. */
    for (size_t i = 0; situation->member_count == 0 && i < situation->node_count; i++)
        note_node(&tally, &situation->nodes[i]);
    return tally;
}

typedef struct Candidate {
    const Member *member;
    size_t turn; /* how many on its node come before it */
} Candidate;

static int compare_candidates(const void *left, const void *right) {
    const Candidate *a = left, *b = right;

    return CMP(a->turn, b->turn) ?: CMP(a->member, b->member);
}

/* Takes one from each node in turn. */
static void choose_moves(const Situation *situation, uint64_t wanted, Vector *moves) {
    _cleanup_free_ Candidate *candidates = xcalloc(situation->member_count, sizeof(Candidate));
    _cleanup_free_ size_t *turns = xcalloc(situation->node_count, sizeof(size_t));
    size_t found = 0;

    for (size_t i = 0; i < situation->member_count; i++)
        turns[situation->members[i].node] += situation->members[i].standing != MEMBER_BEHIND;

    for (size_t i = 0; i < situation->member_count; i++) {
        const Member *member = &situation->members[i];
        const PlanNode *node = &situation->nodes[member->node];

        if (member->standing == MEMBER_BEHIND && !node->silent && node->staging == STAGING_READY)
            candidates[found++] = (Candidate){member, turns[member->node]++};
    }

    qsort(candidates, found, sizeof(Candidate), compare_candidates);
    for (size_t i = 0; i < MIN(found, wanted); i++)
        vector_push(moves, candidates[i].member);
}

static void await_node(Plan *plan, const Tally *tally) {
    if (tally->fetching)
        explain(plan, "waiting for node %s to fetch the kernel%s%s", tally->fetching->name,
                isempty(tally->fetching->error) ? "" : ": ", tally->fetching->error ?: "");
    else if (tally->silent)
        explain(plan, "waiting for node %s, which is silent", tally->silent->name);
}

/* True once the wave's sandboxes have all arrived, or the rest are out of reach. */
static bool fill_wave(Plan *plan, const Situation *situation, const Tally *tally, uint64_t size, bool is_last) {
    if (tally->arrived + tally->moving < size)
        choose_moves(situation, size - tally->arrived - tally->moving, &plan->moves);

    if (plan->moves.count > 0 || tally->moving > 0) {
        const Member *member = tally->on_its_way ?: plan->moves.items[0];
        uint64_t others = tally->moving + plan->moves.count - 1;
        const char *detail =
            tally->on_its_way && !isempty(member->detail) ? member->detail : "waiting for its node to begin";

        if (others > 0)
            explain(plan, "sandbox %s is %s, and %" PRIu64 " more are moving", member->name, detail, others);
        else
            explain(plan, "sandbox %s is %s", member->name, detail);
        return false;
    }

    if (tally->arrived >= size || (tally->arrived > 0 && !tally->fetching && !is_last))
        return true;

    await_node(plan, tally);
    return false;
}

/* A soak that has begun runs its course, so that sandboxes coming and going cannot hold a rollout up for ever. */
static void run_waves(Plan *plan, const Rollout *rollout, const Situation *situation, const Tally *tally) {
    uint64_t total = situation->member_count;
    Waves waves = {{{100, true}}, 1};

    waves_parse(rollout->waves, &waves, NULL);
    for (;;) {
        if (plan->soak_until_usec == 0) {
            if (!fill_wave(plan, situation, tally, wave_size(waves.items[plan->wave], total),
                           plan->wave + 1 == waves.count))
                return;
            if (tally->arrived == total) {
                plan->state = ROLLOUT_DONE;
                return;
            }
            plan->soak_until_usec = situation->now + rollout->soak_usec;
        }

        if (situation->now < plan->soak_until_usec) {
            explain(plan, "soaking until %s", FORMAT_TIME(plan->soak_until_usec / USEC_PER_SEC * USEC_PER_SEC));
            return;
        }

        /* A wave that would move nobody needs no soak of its own. */
        plan->soak_until_usec = 0;
        do
            plan->wave++;
        while (plan->wave + 1 < waves.count && wave_size(waves.items[plan->wave], total) <= tally->arrived);
    }
}

Plan rollout_plan(const Rollout *rollout, const Situation *situation) {
    Tally tally = count(situation);
    Plan plan = {rollout->state, rollout->wave, rollout->soak_until_usec, tally.arrived};

    if (tally.failed || tally.refusing) {
        plan.state = ROLLOUT_HALTED;
        if (tally.failed)
            explain(&plan, "sandbox %s failed on the new kernel: %s", tally.failed->name, tally.failed->detail);
        else
            explain(&plan, "node %s %s", tally.refusing->name, tally.refusing->error);
        return plan;
    }

    if (plan.state == ROLLOUT_STAGING && tally.fetching &&
        situation->now < rollout->started_usec + STAGING_PATIENCE_USEC) {
        await_node(&plan, &tally);
        return plan;
    }

    plan.state = ROLLOUT_MOVING;
    run_waves(&plan, rollout, situation, &tally);
    return plan;
}

void plan_done(Plan *plan) {
    vector_done(&plan->moves);
}
