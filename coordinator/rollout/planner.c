#include "coordinator/rollout/planner.h"

#include <stdio.h>

#include "coordinator/rollout/shares.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

#define explain(plan, ...) snprintf((plan)->detail, sizeof((plan)->detail), __VA_ARGS__)

/* Long enough for every node to have noticed a VMM that was installed just before. */
#define VMM_STAGING_USEC (2 * HEARTBEAT_INTERVAL_USEC)

/* The idle before the busy, the healthy before those that prove less, and second tries last. */
#define RANK_COUNT 5
#define TURN_COUNT ((size_t)2 * NODE_SANDBOXES_MAX)

typedef struct Planner {
    const Rollout *rollout;
    const FleetView *view;
    Waves waves;
    Plan *plan;

    uint64_t counts[MEMBER_STATE_COUNT];
    uint64_t within_reach[MEMBER_STATE_COUNT];

    /* An example of each. The nodes are those with work left. */
    const Member *members[MEMBER_STATE_COUNT];
    const PlanNode *refusing, *fetching, *silent;
} Planner;

static bool is_within_reach(const PlanNode *node) {
    return !node->is_silent && node->staging == STAGING_READY;
}

static void note_node(Planner *planner, const PlanNode *node) {
    if (node->is_silent)
        planner->silent = node;
    else if (node->staging == STAGING_REFUSED)
        planner->refusing = node;
    else if (node->staging == STAGING_FETCHING)
        planner->fetching = node;
}

static void count_members(Planner *planner) {
    const FleetView *view = planner->view;

    ARRAY_FOREACH(member, view->members, view->member_count) {
        const PlanNode *node = &view->nodes[member->node];

        planner->counts[member->state] += member->count;
        planner->within_reach[member->state] += is_within_reach(node) ? member->count : 0;
        if (!planner->members[member->state])
            planner->members[member->state] = member;
        if (BIT(member->state) & MEMBERS_WAITING)
            note_node(planner, node);
    }
}

static unsigned rank_of(const Member *member) {
    return member->state == MEMBER_FAILED ? RANK_COUNT - 1 : 2U * member->is_busy + member->is_unhealthy;
}

/* Within a rank, one from each node in turn. A member's turn is how many on its node come before it. */
static size_t *find_places(const FleetView *view, unsigned states) {
    _cleanup_free_ size_t *turns = xcalloc(view->node_count, sizeof(size_t));
    size_t *places = xcalloc(view->member_count, sizeof(size_t));
    unsigned ranks = 0;

    ARRAY_FOREACH(member, view->members, view->member_count) {
        turns[member->node] += member->state != MEMBER_BEHIND ? member->count : 0;
        ranks |= BIT(member->state) & states ? BIT(rank_of(member)) : 0;
    }

    for (unsigned rank = 0; rank < RANK_COUNT; rank++)
        for (size_t i = 0; (ranks & BIT(rank)) && i < view->member_count; i++) {
            const Member *member = &view->members[i];

            if ((BIT(member->state) & states) && rank_of(member) == rank) {
                places[i] = 1 + rank * TURN_COUNT + MIN(turns[member->node], TURN_COUNT - 1);
                turns[member->node] += member->count;
            }
        }
    return places;
}

/* A counting sort by place, in which 0 is for those that are no candidates. */
static Vector list_candidates(const FleetView *view, unsigned states) {
    _cleanup_free_ size_t *places = find_places(view, states),
                          *starts = xcalloc(1 + RANK_COUNT * TURN_COUNT, sizeof(size_t));
    Vector members = {0};

    for (size_t i = 0; i < view->member_count; i++)
        starts[places[i]]++;
    for (size_t place = 1; place <= RANK_COUNT * TURN_COUNT; place++) {
        size_t count = TAKE_VALUE(starts[place], members.count);

        members.count += count;
    }

    members.capacity = members.count + 1;
    members.items = xcalloc(members.capacity, sizeof(void *));
    for (size_t i = 0; i < view->member_count; i++)
        if (places[i] > 0)
            members.items[starts[places[i]]++] = &view->members[i];
    return members;
}

Vector rollout_order(const FleetView *view) {
    return list_candidates(view, BIT(MEMBER_BEHIND));
}

static void choose_moves(Planner *planner, uint64_t wanted, unsigned states) {
    const FleetView *view = planner->view;
    const Rollout *rollout = planner->rollout;
    uint64_t fleet_cap = share_limit(rollout->max_unavailable, view->running);
    _cleanup_free_ uint64_t *on_node = xcalloc(view->node_count, sizeof(uint64_t));
    _cleanup_free_ uint64_t *in_group = xmemdup(view->group_slots, view->group_count * sizeof(uint64_t));
    _cleanup_vector_ Vector candidates = {0};
    size_t nodes = 0;

    wanted = MIN(wanted, fleet_cap - MIN(fleet_cap, view->slots));
    if (wanted > 0)
        candidates = list_candidates(view, states);

    VECTOR_FOREACH(const Member, member, &candidates) {
        const PlanNode *node = &view->nodes[member->node];

        if (planner->plan->moves.count == wanted)
            break;
        if (!is_within_reach(node) || node->slots + on_node[member->node] >= rollout->max_per_node)
            continue;
        if (on_node[member->node] == 0 && nodes > 0 && nodes == view->nodes_max)
            continue;
        if (member->group != NO_GROUP && in_group[member->group] >= rollout->max_per_group)
            continue;

        vector_push(&planner->plan->moves, member);
        nodes += on_node[member->node]++ == 0;
        if (member->group != NO_GROUP)
            in_group[member->group]++;
    }
}

static void await_member(Planner *planner, const Member *member, uint64_t others) {
    const PlanNode *node = &planner->view->nodes[member->node];
    const char *detail = member->state == MEMBER_MOVING || member->state == MEMBER_ON_ITS_OWN ? member->detail : "";
    char more[48] = "";

    if (others > 0)
        snprintf(more, sizeof(more), ", and %" PRIu64 " more %s moving", others, plural(others, "is", "are"));

    if (node->is_silent)
        explain(planner->plan, "sandbox %s was moving on node %s, which is silent%s", member->name, node->name, more);
    else
        explain(planner->plan, "sandbox %s is %.700s%s", member->name,
                isempty(detail) ? "waiting for its node to begin" : detail, more);
}

/* False if nobody is out of reach. */
static bool await_the_rest(Planner *planner) {
    const PlanNode *fetching = planner->fetching;

    if (fetching)
        explain(planner->plan, "waiting for node %s to fetch the kernel%s%s", fetching->name,
                isempty(fetching->error) ? "" : ": ", fetching->error);
    else if (planner->refusing)
        explain(planner->plan, "waiting for node %s, which %s", planner->refusing->name, planner->refusing->error);
    else if (planner->silent)
        explain(planner->plan, "waiting for node %s, which is silent; if it is gone, see `refit node retire`",
                planner->silent->name);
    else if (planner->members[MEMBER_ON_ITS_OWN])
        await_member(planner, planner->members[MEMBER_ON_ITS_OWN], planner->counts[MEMBER_ON_ITS_OWN] - 1);
    else
        return false;
    return true;
}

static bool nothing_speaks_for_it(const Planner *planner) {
    const uint64_t *counts = planner->counts;

    return planner->rollout->state != ROLLOUT_ROLLING_BACK && planner->rollout->failures > 0 &&
           counts[MEMBER_ARRIVED] == 0 && counts[MEMBER_AILING] + counts[MEMBER_FAILED] + counts[MEMBER_GIVEN_UP] > 0;
}

/* False while a sandbox is moving, or one should be. One that failed is followed by another, and is itself tried
 * again only at the end, once others have shown that the kernel works. */
static bool move_wave(Planner *planner, uint64_t size) {
    uint64_t moving = planner->counts[MEMBER_MOVING], wanted = planner->within_reach[MEMBER_BEHIND];
    unsigned states = BIT(MEMBER_BEHIND);
    Plan *plan = planner->plan;

    if (plan->wave + 1 < planner->waves.count)
        wanted = MIN(wanted, size - MIN(size, planner->counts[MEMBER_ARRIVED] + moving));
    else if (!nothing_speaks_for_it(planner)) {
        wanted += planner->within_reach[MEMBER_FAILED];
        states |= BIT(MEMBER_FAILED);
    }

    if (planner->view->window_usec == 0)
        choose_moves(planner, wanted, states);

    moving += plan->moves.count;
    if (moving > 0)
        await_member(planner, planner->members[MEMBER_MOVING] ? planner->members[MEMBER_MOVING] : plan->moves.items[0],
                     moving - 1);
    else if (wanted > 0 && planner->view->window_usec > 0)
        explain(plan, "waiting for the maintenance window at %s", FORMAT_TIME(planner->view->window_usec));
    else if (wanted > 0)
        explain(plan, "waiting for a slot: other rollouts have as many sandboxes moving as the caps allow");
    return moving == 0 && wanted == 0;
}

static void halt(Planner *planner, const char *why) {
    planner->plan->state = ROLLOUT_HALTED;
    planner->plan->blames_kernel = true;
    explain(planner->plan, "%s; the last: %.800s", why, planner->rollout->last_failure);
}

/* True once the wave's sandboxes have all arrived, or the rest are out of reach. */
static bool fill_wave(Planner *planner) {
    uint64_t size = wave_size(&planner->waves, planner->plan->wave, planner->view->total);
    uint64_t arrived = planner->counts[MEMBER_ARRIVED];
    bool is_tail = planner->plan->wave == planner->waves.count;

    if (!move_wave(planner, size))
        return false;
    if (arrived < size && (is_tail || arrived == 0 || planner->fetching) && await_the_rest(planner))
        return false;

    if (nothing_speaks_for_it(planner) && !is_tail)
        halt(planner, "every sandbox that was tried has failed");
    return planner->plan->state != ROLLOUT_HALTED;
}

static void finish(Planner *planner) {
    const Member *left = planner->members[planner->members[MEMBER_GIVEN_UP] ? MEMBER_GIVEN_UP : MEMBER_FAILED];
    Plan *plan = planner->plan;

    plan->state = plan->state == ROLLOUT_ROLLING_BACK ? ROLLOUT_ROLLED_BACK : ROLLOUT_DONE;
    plan->left_behind = planner->counts[MEMBER_GIVEN_UP] + planner->counts[MEMBER_FAILED];
    if (left)
        explain(plan, "%" PRIu64 " could not be moved, such as sandbox %s: %.700s", plan->left_behind, left->name,
                left->detail);
    else if (planner->members[MEMBER_AILING])
        explain(plan,
                "%" PRIu64
                " stay on the new kernel with a failing probe or without their processes, such as sandbox %s",
                planner->counts[MEMBER_AILING], planner->members[MEMBER_AILING]->name);
}

/* A soak runs its course while any sandbox vouches for it, so that others coming and going cannot hold it up. */
static void run_waves(Planner *planner) {
    const FleetView *view = planner->view;
    Plan *plan = planner->plan;

    if (nothing_speaks_for_it(planner))
        plan->soak_ends_usec = 0;

    for (;;) {
        if (plan->soak_ends_usec == 0) {
            if (!fill_wave(planner))
                return;
            if (plan->wave == planner->waves.count) {
                finish(planner);
                return;
            }
            plan->soak_ends_usec = view->now + (planner->rollout->tried > 0 ? planner->rollout->soak_usec : 0);
        }
        if (view->now < plan->soak_ends_usec)
            return;

        /* A wave that would move nobody needs no soak of its own. */
        plan->soak_ends_usec = 0;
        do
            plan->wave++;
        while (plan->wave < planner->waves.count && wave_size(&planner->waves, plan->wave, view->total) <= plan->moved);
    }
}

/* One node may be at fault itself. NULL unless most refuse. */
static const PlanNode *find_refusal(const FleetView *view) {
    const PlanNode *refusing = NULL;
    size_t refusals = 0, in_touch = 0;

    ARRAY_FOREACH(node, view->nodes, view->node_count) {
        in_touch += !node->is_silent;
        if (!node->is_silent && node->staging == STAGING_REFUSED) {
            refusing = node;
            refusals++;
        }
    }
    return 2 * refusals > in_touch ? refusing : NULL;
}

/* An owner's own probes and commands can fail on any kernel. So where there are other owners, all the failures of the
 * worst count as one, beside the others' and against the others' own budget. */
static bool others_confirm_failures(const Rollout *rollout, const FleetView *view) {
    uint64_t failures = rollout->failures - rollout->worst_owner_failures;

    if (view->others == 0 || rollout->worst_owner_failures == 0)
        return true;
    return failures > 0 && failures + 1 > share_limit(rollout->max_failures, view->others_tried);
}

/* False if it has halted. */
static bool pass_gates(Planner *planner) {
    const Rollout *rollout = planner->rollout;
    const PlanNode *refusing = find_refusal(planner->view);
    uint64_t budget = share_limit(rollout->max_failures, rollout->tried);
    char why[128];

    if (rollout->failures > budget && others_confirm_failures(rollout, planner->view)) {
        snprintf(why, sizeof(why), "%" PRIu64 " %s, where the budget allows %" PRIu64, rollout->failures,
                 plural(rollout->failures, "failure", "failures"), budget);
        halt(planner, why);
    } else if (refusing) {
        planner->plan->state = ROLLOUT_HALTED;
        explain(planner->plan, "node %s %s", refusing->name, refusing->error);
    }
    return planner->plan->state != ROLLOUT_HALTED;
}

/* With no sandbox to try the kernel on, the nodes' verdict on it is all there is to go by. */
static bool is_staging(Planner *planner) {
    const FleetView *view = planner->view;
    usec_t age = view->now - view->began_usec;

    for (size_t i = 0; view->total == 0 && i < view->node_count; i++)
        note_node(planner, &view->nodes[i]);

    if (planner->fetching && age < STAGING_PATIENCE_USEC)
        return await_the_rest(planner);
    if (!planner->rollout->is_for_vmm || age >= VMM_STAGING_USEC)
        return false;

    explain(planner->plan, "waiting for the nodes to say which VMM they have");
    return true;
}

Plan rollout_plan(const Rollout *rollout, const FleetView *view) {
    Plan plan = {.state = rollout->state, .wave = rollout->wave, .soak_ends_usec = rollout->soak_ends_usec};
    Planner planner = {
        .rollout = rollout,
        .view = view,
        .waves = {.items = {{100, true}}, .count = 1},
        .plan = &plan,
    };

    waves_parse(rollout->waves, &planner.waves, NULL);
    count_members(&planner);
    plan.moved = planner.counts[MEMBER_ARRIVED] + planner.counts[MEMBER_AILING];

    if (rollout->is_paused) {
        explain(&plan, "waiting for `refit rollout resume`, with %" PRIu64 " still moving",
                planner.counts[MEMBER_MOVING]);
        return plan;
    }

    if (plan.state == ROLLOUT_ROLLING_BACK)
        plan.wave = planner.waves.count;
    else if ((!rollout->has_soaked && !pass_gates(&planner)) || (plan.state == ROLLOUT_STAGING && is_staging(&planner)))
        return plan;
    else
        plan.state = ROLLOUT_MOVING;

    run_waves(&planner);
    return plan;
}

void plan_done(Plan *plan) {
    vector_done(&plan->moves);
}
