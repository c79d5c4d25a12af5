#include "coordinator/rollout/survey.h"

#include "common/text.h"
#include "coordinator/fleet/channels.h"
#include "coordinator/fleet/nodes.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/rollout/gates.h"
#include "coordinator/rollout/rollouts.h"
#include "coordinator/rollout/slots.h"
#include "coordinator/rollout/windows.h"

const char *rollout_kernel_for(const Fleet *fleet, const Rollout *rollout, const Sandbox *sandbox) {
    if (rollout->keeps_kernels && kernel_is_usable(fleet, sandbox->kernel))
        return sandbox->kernel;
    if (rollout->state == ROLLOUT_ROLLING_BACK && sandbox->rollout == rollout->id &&
        kernel_is_usable(fleet, sandbox->kernel_before) && !streq(sandbox->kernel_before, rollout->to_kernel) &&
        !rollout_that_condemned(fleet, sandbox->kernel_before))
        return sandbox->kernel_before;
    return rollout_target(rollout);
}

static bool may_run(const Sandbox *sandbox, const char *kernel) {
    return streq(sandbox->kernel, kernel) || list_contains(sandbox->possible_kernels, kernel);
}

/* An order to stop is not a stop. */
static bool is_stopping_on_wrong_kernel(const Sandbox *sandbox, const Rollout *rollout) {
    if (rollout->state == ROLLOUT_ROLLING_BACK)
        return may_run(sandbox, rollout->to_kernel);
    return !isempty(sandbox->possible_kernels) ||
           (!isempty(sandbox->kernel) && !streq(sandbox->kernel, rollout->to_kernel));
}

/* A rollout has nothing to do for a sandbox that is stopped, had failed by itself, or is first starting on the target.
 */
static bool is_member(const Sandbox *sandbox, const Rollout *rollout) {
    bool is_ours = sandbox->rollout == rollout->id;

    if (!streq(sandbox->channel, rollout->channel) || sandbox->incident > 0 || sandbox->drill > 0)
        return false;
    if (sandbox->goal != SANDBOX_SPEC__GOAL__RUNNING)
        return is_stopping_on_wrong_kernel(sandbox, rollout);
    if (sandbox_state(sandbox) == SANDBOX_REPORT__STATE__FAILED)
        return is_ours ||
               (rollout->state == ROLLOUT_ROLLING_BACK && streq(sandbox->ordered_kernel, rollout->to_kernel));

    if (rollout->state == ROLLOUT_ROLLING_BACK)
        return may_run(sandbox, rollout->to_kernel) || (is_ours && !streq(sandbox->ordered_kernel, rollout->to_kernel));

    /* Its owner's reboots cannot take it anywhere else. */
    if (sandbox_move_is_pending(sandbox) && !sandbox->needs_clearance && streq(sandbox->kernel, rollout->to_kernel) &&
        streq(sandbox->ordered_kernel, rollout->to_kernel))
        return false;
    return is_ours || !isempty(sandbox->kernel) || !streq(sandbox->ordered_kernel, rollout->to_kernel);
}

static Standing standing_of(const Sandbox *sandbox, const Node *node, const Rollout *rollout, const char *kernel) {
    bool is_ordered_there = streq(sandbox->ordered_kernel, kernel), is_ours = sandbox->rollout == rollout->id;
    bool needs_vmm =
        rollout->is_for_vmm && rollout->state != ROLLOUT_ROLLING_BACK && !sandbox_has_newest_vmm(sandbox, node);
    uint64_t attempts = is_ours && (is_ordered_there || rollout->state != ROLLOUT_ROLLING_BACK) ? sandbox->attempts : 0;

    if (sandbox->has_slot)
        return MEMBER_MOVING;
    if (sandbox->goal != SANDBOX_SPEC__GOAL__RUNNING ||
        (sandbox_move_is_pending(sandbox) && !sandbox->needs_clearance && is_ordered_there))
        return MEMBER_ON_ITS_OWN;

    if (isempty(sandbox->possible_kernels) && streq(sandbox->kernel, kernel) && !needs_vmm)
        return is_ours && sandbox->is_blamed && gate_awaits_probe(sandbox) ? MEMBER_AILING : MEMBER_ARRIVED;
    return attempts == 0 ? MEMBER_BEHIND : attempts < ATTEMPTS_MAX ? MEMBER_FAILED : MEMBER_GIVEN_UP;
}

static const char *describe_member(const Sandbox *sandbox) {
    if (sandbox->goal != SANDBOX_SPEC__GOAL__RUNNING)
        return "being stopped";
    if (sandbox_move_is_pending(sandbox) || sandbox->state != SANDBOX_REPORT__STATE__RUNNING)
        return sandbox->detail;
    return sandbox->has_slot ? "waiting for its health probe to pass" : sandbox->move_error;
}

static PlanNode describe_node(const Node *node, const Rollout *rollout, Clock now) {
    const KernelReport *report = node_kernel_report(node, rollout_target(rollout));
    PlanNode described = {node->name, node_is_silent(node, now), STAGING_FETCHING, report ? report->error : ""};

    if (report && report->state == KERNEL_REPORT__STATE__READY)
        described.staging = STAGING_READY;
    if (report && report->state == KERNEL_REPORT__STATE__REFUSED)
        described.staging = STAGING_REFUSED;
    return described;
}

/* `groups` has the number of each value of the label that has been seen. */
static size_t find_group(Situation *situation, json_t *groups, const Rollout *rollout, const Sandbox *sandbox) {
    _cleanup_json_ json_t *labels = isempty(rollout->group_label) ? NULL : json_loads(sandbox->labels, 0, NULL);
    const char *value = json_string_value(json_object_get(labels, rollout->group_label));

    if (!value)
        return NO_GROUP;

    if (!json_object_get(groups, value)) {
        json_object_set_new(groups, value, json_count(situation->group_count));
        *ARRAY_APPEND(situation->group_slots, situation->group_count) = 0;
    }
    return (size_t)json_integer_value(json_object_get(groups, value));
}

static void survey_node(Situation *situation, json_t *groups, const Fleet *fleet, const Rollout *rollout,
                        const Node *node) {
    size_t index = situation->node_count - 1;

    MAP_FOREACH(Sandbox, sandbox, &node->sandboxes) {
        bool counts = is_member(sandbox, rollout);
        size_t group = counts || sandbox->has_slot ? find_group(situation, groups, rollout, sandbox) : NO_GROUP;

        situation->running += sandbox->goal == SANDBOX_SPEC__GOAL__RUNNING;
        situation->nodes[index].slots += sandbox->has_slot;
        if (group < situation->group_count)
            situation->group_slots[group] += sandbox->has_slot;

        if (counts)
            *ARRAY_APPEND(situation->members, situation->member_count) = (Member){
                sandbox->name,
                index,
                group,
                standing_of(sandbox, node, rollout, rollout_kernel_for(fleet, rollout, sandbox)),
                sandbox->is_busy || sandbox->held_until_usec > 0,
                sandbox->health == HEALTH__UNHEALTHY || sandbox->health == HEALTH__HEALTH_STARTING,
                describe_member(sandbox),
                sandbox,
            };
    }
}

static bool is_broken(const Member *member) {
    const Sandbox *sandbox = member->userdata;

    return !sandbox->has_slot &&
           (member->standing == MEMBER_AILING || sandbox_state(sandbox) == SANDBOX_REPORT__STATE__FAILED);
}

/* One that the rollout has broken is as unavailable as one that is moving. Where those fill a group's cap, the rest of
 * the group is spared. */
static void spare_broken_groups(Situation *situation, const Rollout *rollout) {
    _cleanup_free_ uint64_t *broken = xcalloc(situation->group_count, sizeof(uint64_t));

    ARRAY_FOREACH(member, situation->members, situation->member_count)
        if (member->group != NO_GROUP && is_broken(member)) {
            broken[member->group]++;
            situation->group_slots[TAKE_VALUE(member->group, NO_GROUP)]++;
        }

    ARRAY_FOREACH(member, situation->members, situation->member_count)
        if (member->group != NO_GROUP && broken[member->group] >= rollout->max_per_group &&
            (member->standing == MEMBER_BEHIND || member->standing == MEMBER_FAILED)) {
            member->standing = MEMBER_GIVEN_UP;
            member->detail = "another of its group has failed on the new kernel";
        }
}

Situation rollout_survey(const Fleet *fleet, const Rollout *rollout, Clock now) {
    usec_t window = windows_next_open(rollout->state == ROLLOUT_ROLLING_BACK ? "" : rollout->windows, now.realtime);
    Situation situation = {.slots = fleet->slots.count,
                           .now = now.monotonic,
                           .began_usec = rollout->began_usec,
                           .window_usec = window > now.realtime ? window : 0};
    _cleanup_json_ json_t *groups = json_object();

    MAP_FOREACH(const Node, node, &fleet->nodes)
        if (node_is_enrolled(node)) {
            *ARRAY_APPEND(situation.nodes, situation.node_count) = describe_node(node, rollout, now);
            survey_node(&situation, groups, fleet, rollout, node);
        }

    if (situation.group_count > 0 && rollout->state != ROLLOUT_ROLLING_BACK)
        spare_broken_groups(&situation, rollout);
    return situation;
}

void situation_done(Situation *situation) {
    free(situation->nodes);
    free(situation->members);
    free(situation->group_slots);
}
