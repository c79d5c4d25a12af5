#include "coordinator/rollout/rollouts.h"

#include "common/text.h"
#include "coordinator/fleet/nodes.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/rollout/planner.h"

static void end_rollout(Fleet *fleet, Rollout *rollout, RolloutState state, const char *detail, usec_t now) {
    Channel *channel = map_get(&fleet->channels, rollout->channel);

    rollout->state = state;
    rollout->ended_usec = now;
    rollout->soak_until_usec = 0;
    string_replace(&rollout->detail, detail);
    channel->rollout = NULL;
    fleet_save(fleet, RECORD_ROLLOUT, rollout);

    if (state == ROLLOUT_DONE) {
        string_replace(&channel->kernel, rollout->to_kernel);
        fleet_save(fleet, RECORD_CHANNEL, channel);
    }
}

static Standing standing_of(const Sandbox *sandbox, const Rollout *rollout, const char **ret_detail) {
    bool ordered_by_it = sandbox->rollout == rollout->id;

    *ret_detail = sandbox->detail;
    if (sandbox_move_is_pending(sandbox))
        return streq(sandbox->ordered_kernel, rollout->to_kernel) ? MEMBER_MOVING : MEMBER_BEHIND;

    if (ordered_by_it && !isempty(sandbox->move_error)) {
        *ret_detail = sandbox->move_error;
        return MEMBER_FAILED;
    }
    if (sandbox->state == SANDBOX_REPORT__STATE__FAILED)
        return MEMBER_FAILED;
    if (sandbox->state != SANDBOX_REPORT__STATE__RUNNING)
        return MEMBER_MOVING;
    return streq(sandbox->kernel, rollout->to_kernel) ? MEMBER_ARRIVED : MEMBER_BEHIND;
}

/* A rollout has nothing to do for a sandbox that is stopped, had failed by itself, or is starting on the target. */
static bool is_member(const Sandbox *sandbox, const Rollout *rollout) {
    SandboxReport__State state = sandbox_state(sandbox);

    if (!streq(sandbox->channel, rollout->channel) || sandbox->goal != SANDBOX_SPEC__GOAL__RUNNING)
        return false;
    if (sandbox->rollout == rollout->id)
        return true;
    return state != SANDBOX_REPORT__STATE__FAILED &&
           !(state == SANDBOX_REPORT__STATE__STARTING && streq(sandbox->ordered_kernel, rollout->to_kernel));
}

static PlanNode describe_node(const Node *node, const Rollout *rollout, Clock now) {
    const KernelReport *report = node_kernel_report(node, rollout->to_kernel);
    PlanNode described = {node->name, node_is_silent(node, now), STAGING_FETCHING, report ? report->error : ""};

    if (report && report->state == KERNEL_REPORT__STATE__READY)
        described.staging = STAGING_READY;
    if (report && report->state == KERNEL_REPORT__STATE__REFUSED)
        described.staging = STAGING_REFUSED;
    return described;
}

static void situation_done(Situation *situation) {
    free(situation->nodes);
    free(situation->members);
}

static Situation survey(const Fleet *fleet, const Rollout *rollout, Clock now) {
    Situation situation = {.now = now.realtime};

    MAP_FOREACH(const Node, node, &fleet->nodes) {
        *ARRAY_APPEND(situation.nodes, situation.node_count) = describe_node(node, rollout, now);

        MAP_FOREACH(Sandbox, sandbox, &node->sandboxes) {
            Member member = {sandbox->name, node_index, .userdata = sandbox};

            if (!is_member(sandbox, rollout))
                continue;

            member.standing = standing_of(sandbox, rollout, &member.detail);
            *ARRAY_APPEND(situation.members, situation.member_count) = member;
        }
    }
    return situation;
}

static void advance(Fleet *fleet, Rollout *rollout, Clock now) {
    _cleanup_(situation_done) Situation situation = survey(fleet, rollout, now);
    _cleanup_(plan_done) Plan plan = rollout_plan(rollout, &situation);

    VECTOR_FOREACH(const Member, member, &plan.moves)
        sandbox_order_move(fleet, member->userdata, rollout->to_kernel, rollout->drain_usec, rollout->id);

    text_disarm(plan.detail);
    if (plan.state == rollout->state && plan.wave == rollout->wave &&
        plan.soak_until_usec == rollout->soak_until_usec && plan.moved == rollout->moved &&
        situation.member_count == rollout->total && streq(plan.detail, rollout->detail))
        return;

    rollout->wave = plan.wave;
    rollout->moved = plan.moved;
    rollout->total = situation.member_count;
    if (plan.state > ROLLOUT_MOVING) {
        end_rollout(fleet, rollout, plan.state, plan.detail, now.realtime);
        return;
    }

    rollout->state = plan.state;
    rollout->soak_until_usec = plan.soak_until_usec;
    string_replace(&rollout->detail, plan.detail);
    fleet_save(fleet, RECORD_ROLLOUT, rollout);
}

void rollouts_advance(Fleet *fleet, Clock now) {
    MAP_FOREACH(Channel, channel, &fleet->channels)
        if (channel->rollout)
            advance(fleet, channel->rollout, now);
}

int rollout_start(Fleet *fleet, const RolloutRequest *request, Clock now, Rollout **ret, Error *error) {
    Channel *channel = request->channel;
    Rollout *rollout;
    Waves waves;
    int r;

    r = waves_parse(request->waves, &waves, error);
    if (r < 0)
        return r;

    *ret = rollout = record_new(RECORD_ROLLOUT);
    rollout->id = fleet->rollouts.count + 1;
    rollout->soak_usec = request->soak_usec;
    rollout->drain_usec = request->drain_usec;
    rollout->started_usec = now.realtime;
    string_replace(&rollout->channel, channel->name);
    string_replace(&rollout->from_kernel, channel->kernel);
    string_replace(&rollout->to_kernel, request->kernel->digest);
    string_replace(&rollout->author, request->author);
    string_replace(&rollout->waves, request->waves);

    if (channel->rollout) {
        _cleanup_free_ char *detail = xasprintf("rollout %" PRIu64 " took over", rollout->id);

        end_rollout(fleet, channel->rollout, ROLLOUT_SUPERSEDED, detail, now.realtime);
    }

    fleet_add(fleet, RECORD_ROLLOUT, rollout);
    advance(fleet, rollout, now);
    return 0;
}

int rollout_abort(Fleet *fleet, Rollout *rollout, Clock now, Error *error) {
    if (rollout->state > ROLLOUT_MOVING)
        return error_set(error, -EBUSY, "rollout %" PRIu64 " has ended: it is %s", rollout->id,
                         rollout_state_names[rollout->state]);

    end_rollout(fleet, rollout, ROLLOUT_ABORTED, "an operator aborted it", now.realtime);
    return 0;
}

int rollout_find(const Fleet *fleet, const char *reference, Rollout **ret, Error *error) {
    uint64_t id = fleet->rollouts.count;

    if (id == 0)
        return error_set(error, -ENOENT, "there has been no rollout yet; see `refit rollout start`");
    if (!streq(reference, "latest") && (parse_uint(reference, &id) < 0 || id < 1 || id > fleet->rollouts.count))
        return error_set(error, -ENOENT, "there is no rollout %.40s; see `refit rollout list`", reference);

    *ret = fleet->rollouts.items[id - 1];
    return 0;
}
