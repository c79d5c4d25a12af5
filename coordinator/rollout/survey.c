#include "coordinator/rollout/survey.h"

#include "coordinator/fleet/spec.h"
#include "coordinator/kernels/choice.h"
#include "coordinator/kernels/kernels.h"
#include "coordinator/rollout/gates.h"
#include "coordinator/rollout/pace.h"
#include "coordinator/rollout/slots.h"
#include "coordinator/rollout/windows.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

/* It points into the node and its sandboxes, and holds for as long as they do not change. */
typedef struct NodeSurvey {
    uint64_t revision, own_revision, basis;
    PlanNode node;
    uint64_t running, others, others_tried;
    size_t member_count;
    Member members[]; /* and, counting for none, any other that holds a slot in a group */
} NodeSurvey;

typedef struct Group {
    size_t number;
    char value[];
} Group;

const char *rollout_kernel_for(const Fleet *fleet, const Rollout *rollout, const Sandbox *sandbox) {
    if (rollout->keeps_kernels && kernel_is_usable(fleet, sandbox->reported.kernel))
        return sandbox->reported.kernel;
    if (rollout->state == ROLLOUT_ROLLING_BACK && sandbox->progress.rollout == rollout->id &&
        kernel_is_usable(fleet, sandbox->progress.kernel_before) &&
        !streq(sandbox->progress.kernel_before, rollout->to_kernel) &&
        !rollout_that_condemned(fleet, sandbox->progress.kernel_before))
        return sandbox->progress.kernel_before;

    /* Leaving the channel's own kernel was checked when the rollout started. */
    if (rollout->state == ROLLOUT_ROLLING_BACK || rollout->may_reopen ||
        streq(sandbox->order.last_kernel, rollout->from_kernel) ||
        streq(sandbox->order.last_kernel, rollout->to_kernel) || !map_get(&fleet->kernels, sandbox->order.last_kernel))
        return rollout_target(rollout);
    return sandbox_choose_kernel(fleet, sandbox, rollout->to_kernel);
}

/* An order to stop is not a stop. */
static bool is_stopping_on_wrong_kernel(const Sandbox *sandbox, const Rollout *rollout) {
    if (rollout->state == ROLLOUT_ROLLING_BACK)
        return sandbox_may_run(sandbox, rollout->to_kernel);
    return !isempty(sandbox->order.possible_kernels) ||
           (!isempty(sandbox->reported.kernel) && !streq(sandbox->reported.kernel, rollout->to_kernel));
}

/* A rollout has nothing to do for a sandbox that is stopped, had failed by itself, or is first starting on the target.
 */
static bool is_member(const Sandbox *sandbox, const Rollout *rollout) {
    bool is_ours = sandbox->progress.rollout == rollout->id;

    if (!streq(sandbox_channel(sandbox), rollout->channel) || sandbox_in_quarantine(sandbox) || sandbox->drill > 0)
        return false;
    if (sandbox->order.goal != SANDBOX_SPEC__GOAL__RUNNING)
        return is_stopping_on_wrong_kernel(sandbox, rollout);
    if (sandbox_state(sandbox) == SANDBOX_REPORT__STATE__FAILED)
        return is_ours || (rollout->state == ROLLOUT_ROLLING_BACK && streq(sandbox->order.kernel, rollout->to_kernel));

    if (rollout->state == ROLLOUT_ROLLING_BACK)
        return sandbox_may_run(sandbox, rollout->to_kernel) ||
               (is_ours && !streq(sandbox->order.kernel, rollout->to_kernel));

    /* Its owner's reboots cannot take it anywhere else. */
    if (sandbox_move_is_pending(sandbox) && !sandbox->order.needs_clearance &&
        streq(sandbox->reported.kernel, rollout->to_kernel) && streq(sandbox->order.kernel, rollout->to_kernel))
        return false;
    return is_ours || !isempty(sandbox->reported.kernel) || !streq(sandbox->order.kernel, rollout->to_kernel);
}

static MemberState member_state_of(const Sandbox *sandbox, const Node *node, const Rollout *rollout,
                                   const char *kernel) {
    bool is_ordered_there = streq(sandbox->order.kernel, kernel), is_ours = sandbox->progress.rollout == rollout->id;
    bool needs_vmm =
        rollout->is_for_vmm && rollout->state != ROLLOUT_ROLLING_BACK && !sandbox_has_newest_vmm(sandbox, node);
    uint64_t attempts =
        is_ours && (is_ordered_there || rollout->state != ROLLOUT_ROLLING_BACK) ? sandbox->progress.attempts : 0;

    if (sandbox->progress.has_slot)
        return MEMBER_MOVING;
    if (sandbox->order.goal != SANDBOX_SPEC__GOAL__RUNNING ||
        (sandbox_move_is_pending(sandbox) && !sandbox->order.needs_clearance && is_ordered_there))
        return MEMBER_ON_ITS_OWN;

    if (isempty(sandbox->order.possible_kernels) && streq(sandbox->reported.kernel, kernel) && !needs_vmm)
        return is_ours && sandbox->progress.is_blamed &&
                       (gate_awaits_probe(sandbox) || gate_finds_processes_lost(sandbox))
                   ? MEMBER_AILING
                   : MEMBER_ARRIVED;
    if (slot_is_spared(sandbox, rollout))
        return MEMBER_ON_ITS_OWN;
    return attempts == 0 ? MEMBER_BEHIND : attempts < ATTEMPTS_MAX ? MEMBER_FAILED : MEMBER_GIVEN_UP;
}

static const char *describe_member(const Sandbox *sandbox, const Rollout *rollout) {
    if (sandbox->order.goal != SANDBOX_SPEC__GOAL__RUNNING)
        return sandbox->order.goal == SANDBOX_SPEC__GOAL__PAUSED ? "being paused" : "being stopped";
    if (slot_is_spared(sandbox, rollout))
        return "left to expire";
    if (sandbox_move_is_pending(sandbox) || sandbox->reported.state != SANDBOX_REPORT__STATE__RUNNING)
        return sandbox->reported.detail;
    return sandbox->progress.has_slot ? "waiting for its health probe to pass" : sandbox->reported.move_error;
}

static PlanNode describe_node(const Node *node, const Rollout *rollout) {
    const KernelReport *report = node_kernel_report(node, rollout_target(rollout));
    PlanNode described = {
        .name = node->name,
        .is_silent = false,
        .staging = STAGING_FETCHING,
        .error = report ? report->error : "",
        .slots = node->slots.count,
    };

    if (report && report->state == KERNEL_REPORT__STATE__READY)
        described.staging = STAGING_READY;
    if (report && report->state == KERNEL_REPORT__STATE__REFUSED)
        described.staging = STAGING_REFUSED;
    return described;
}

static size_t find_group(Map *groups, const Rollout *rollout, const Sandbox *sandbox) {
    _cleanup_json_ json_t *labels =
        isempty(rollout->group_label) ? NULL : json_loads(sandbox->settings.labels, 0, NULL);
    const char *value = labels ? json_string_value(json_object_get(labels, rollout->group_label)) : NULL;
    Group *group = value ? map_get(groups, value) : NULL;

    if (value && !group) {
        group = xcalloc(1, sizeof(Group) + strlen(value) + 1);
        group->number = groups->count;
        memcpy(group->value, value, strlen(value) + 1);
        map_put(groups, group->value, group);
    }
    return group ? group->number : NO_GROUP;
}

/* The members that are in no group, and differ in nothing that the planner goes by. */
typedef struct SimilarMembers {
    Member *last;
    uint64_t listed;
} SimilarMembers;

/* It may count for none. */
static Member examine(const Fleet *fleet, const Rollout *rollout, Map *groups, Sandbox *sandbox) {
    Member member = {.name = sandbox->name, .count = is_member(sandbox, rollout), .userdata = sandbox};

    member.group = member.count > 0 || sandbox->progress.has_slot ? find_group(groups, rollout, sandbox) : NO_GROUP;
    if (member.count == 0 && member.group == NO_GROUP)
        return member;

    member.state =
        member_state_of(sandbox, sandbox->placement.node, rollout, rollout_kernel_for(fleet, rollout, sandbox));
    member.is_busy = sandbox->reported.is_busy || sandbox->settings.held_until_usec > 0;
    member.is_unhealthy = sandbox->reported.health != HEALTH__HEALTHY && sandbox->reported.health != HEALTH__NO_PROBE;
    member.detail = describe_member(sandbox, rollout);

    if ((BIT(member.state) & MEMBERS_WAITING) && sandbox_find_unsupported(sandbox)) {
        member.state = MEMBER_GIVEN_UP;
        member.detail = "its node's agent is too old for its order";
    }
    if (member.state == MEMBER_BEHIND && streq(sandbox_owner(sandbox), rollout->worst_owner) &&
        gate_spares_worst_owner(rollout)) {
        member.state = MEMBER_GIVEN_UP;
        member.detail = "too many of its owner's sandboxes have failed on the new kernel; "
                        "a rollout with --max-failures 100% moves it anyway";
    }
    return member;
}

/* One that is in a group is examined each time. */
static SurveyMemo make_memo(const Member *member, const Rollout *rollout) {
    const Sandbox *sandbox = member->userdata;

    return (SurveyMemo){
        .rollout = member->group == NO_GROUP ? (uint32_t)rollout->id : 0,
        .state = (uint8_t)member->state,
        .is_member = member->count > 0,
        .is_busy = member->is_busy,
        .is_unhealthy = member->is_unhealthy,
        .is_to_run = sandbox->order.goal == SANDBOX_SPEC__GOAL__RUNNING,
        .is_others = !streq(sandbox_owner(sandbox), rollout->worst_owner),
        .was_tried = sandbox->progress.rollout == rollout->id,
    };
}

/* With `abridges`, it goes by the sandboxes' memos and renews them. Of those that are alike, it then lists only as many
 * as could move at once, and the last of those counts for the rest too. */
static NodeSurvey *survey_node(const Fleet *fleet, const Rollout *rollout, Map *groups, const Node *node,
                               bool abridges) {
    _cleanup_free_ NodeSurvey *survey = must(malloc(sizeof(NodeSurvey) + node->sandboxes.count * sizeof(Member)));
    uint64_t alike_max = abridges ? rollout->max_per_node : UINT64_MAX;
    SimilarMembers similar[MEMBER_STATE_COUNT][2][2] = {0};

    *survey = (NodeSurvey){
        .revision = node->revision, .own_revision = node->own_revision, .node = describe_node(node, rollout)};
    MAP_FOREACH(Sandbox, sandbox, &node->sandboxes) {
        bool is_known = abridges && sandbox->memo.rollout == rollout->id;
        Member member = is_known ? (Member){.group = NO_GROUP} : examine(fleet, rollout, groups, sandbox);
        SurveyMemo memo = is_known ? sandbox->memo : make_memo(&member, rollout);
        SimilarMembers *alike = member.group == NO_GROUP ? &similar[memo.state][memo.is_busy][memo.is_unhealthy] : NULL;

        if (abridges)
            sandbox->memo = memo;
        survey->running += memo.is_to_run;
        survey->others += memo.is_member && memo.is_others;
        survey->others_tried += memo.is_member && memo.is_others && memo.was_tried;
        if (alike && !memo.is_member)
            continue;

        if (alike && alike->last && (alike->listed >= alike_max || !(BIT(memo.state) & MEMBERS_WAITING))) {
            alike->last->count++;
            continue;
        }

        survey->members[survey->member_count++] = is_known ? examine(fleet, rollout, groups, sandbox) : member;
        if (alike)
            *alike = (SimilarMembers){.last = &survey->members[survey->member_count - 1], .listed = alike->listed + 1};
    }
    return xmemdup(survey, sizeof(NodeSurvey) + survey->member_count * sizeof(Member));
}

static bool is_broken(const Member *member) {
    const Sandbox *sandbox = member->userdata;

    return !sandbox->progress.has_slot && ((member->state == MEMBER_AILING && gate_awaits_probe(sandbox)) ||
                                           sandbox_state(sandbox) == SANDBOX_REPORT__STATE__FAILED);
}

/* One that the rollout has broken is as unavailable as one that is moving. Where those fill a group's cap, the rest of
 * the group is spared. */
static void spare_broken_groups(FleetView *view, const Rollout *rollout) {
    _cleanup_free_ uint64_t *broken = xcalloc(view->group_count, sizeof(uint64_t));

    ARRAY_FOREACH(member, view->members, view->member_count)
        if (member->group != NO_GROUP && is_broken(member)) {
            broken[member->group]++;
            view->group_slots[TAKE_VALUE(member->group, NO_GROUP)]++;
        }

    ARRAY_FOREACH(member, view->members, view->member_count)
        if (member->group != NO_GROUP && broken[member->group] >= rollout->max_per_group &&
            (BIT(member->state) & MEMBERS_WAITING)) {
            member->state = MEMBER_GIVEN_UP;
            member->detail = "another of its group has failed on the new kernel";
        }
}

static void add_node(FleetView *view, const NodeSurvey *survey, bool is_silent) {
    size_t index = view->node_count++;

    view->nodes[index] = survey->node;
    view->nodes[index].is_silent = is_silent;
    view->running += survey->running;
    view->others += survey->others;
    view->others_tried += survey->others_tried;

    ARRAY_FOREACH(member, survey->members, survey->member_count) {
        if (member->group != NO_GROUP)
            view->group_slots[member->group] += member->state == MEMBER_MOVING;
        if (member->count == 0)
            continue;

        view->total += member->count;
        view->members[view->member_count] = *member;
        view->members[view->member_count++].node = index;
    }
}

/* `surveys` has one for each of the fleet's nodes. */
static FleetView assemble(const Fleet *fleet, const Rollout *rollout, const Vector *surveys, size_t groups, Clock now) {
    usec_t window = windows_next_open(rollout->state == ROLLOUT_ROLLING_BACK ? "" : rollout->windows, now.realtime);
    FleetView view = {.nodes = xcalloc(surveys->count, sizeof(PlanNode)),
                      .group_slots = xcalloc(groups, sizeof(uint64_t)),
                      .group_count = groups,
                      .slots = fleet->slots.count,
                      .nodes_max = rollout->is_emergency ? PACE_NODES_MAX : fleet->plan_nodes_max,
                      .now = now.monotonic,
                      .began_usec = rollout->began_usec,
                      .window_usec = window > now.realtime ? window : 0};
    size_t members = 0;

    VECTOR_FOREACH(const NodeSurvey, survey, surveys)
        members += survey->member_count;
    view.members = xcalloc(members, sizeof(Member));

    VECTOR_FOREACH(const NodeSurvey, survey, surveys) {
        const Node *node = fleet->nodes.entries[survey_index].value;

        if (node_is_enrolled(node))
            add_node(&view, survey, node_is_silent(node, now));
    }

    if (groups > 0 && rollout->state != ROLLOUT_ROLLING_BACK)
        spare_broken_groups(&view, rollout);
    return view;
}

FleetView rollout_survey(const Fleet *fleet, const Rollout *rollout, Clock now) {
    _cleanup_(map_free_values) Map groups = {0};
    _cleanup_strings_ Vector surveys = {0};

    MAP_FOREACH(const Node, node, &fleet->nodes)
        vector_push(&surveys, survey_node(fleet, rollout, &groups, node, false));
    return assemble(fleet, rollout, &surveys, groups.count, now);
}

/* Changes with all that a survey goes by, beside its node: which kernels are revoked or condemned, the state, and the
 * worst owner. */
static uint64_t find_basis(const Fleet *fleet, const Rollout *rollout) {
    uint64_t basis =
        2 * (fleet->revocations.count + link_hash_text(rollout->worst_owner)) + gate_spares_worst_owner(rollout);

    VECTOR_FOREACH(const Rollout, other, &fleet->rollouts)
        if (other->condemns_kernel || other->state == ROLLOUT_DONE)
            basis = 31 * basis + 2 * other->id + other->condemns_kernel;
    return 31 * basis + rollout->state;
}

/* Only those that have changed, unless all memos are out of date. */
static void pass_through_gates(Fleet *fleet, Rollout *rollout, const Node *node, bool are_memos_stale) {
    /* They lie all over the heap, and waiting for each in turn would be most of a survey's time. */
    MAP_FOREACH(const Sandbox, sandbox, &node->sandboxes)
        __builtin_prefetch(&sandbox->memo);

    MAP_FOREACH(Sandbox, sandbox, &node->sandboxes) {
        if (!are_memos_stale && sandbox->memo.rollout == rollout->id)
            continue;

        sandbox->memo = (SurveyMemo){0};
        if (sandbox->progress.rollout == rollout->id)
            slot_check_gates(fleet, sandbox);
        else
            gate_check_newcomer(fleet, rollout, sandbox);
    }
}

static void review_nodes(Fleet *fleet, Rollout *rollout, uint64_t basis) {
    Vector *surveys = &rollout->surveys;

    MAP_FOREACH(const Node, node, &fleet->nodes) {
        NodeSurvey *survey = node_index < surveys->count ? surveys->items[node_index] : NULL;

        if (survey && survey->revision == node->revision && survey->basis == basis)
            continue;

        pass_through_gates(fleet, rollout, node,
                           !survey || survey->basis != basis || survey->own_revision != node->own_revision);
        survey = survey_node(fleet, rollout, &rollout->groups, node, true);
        survey->basis = basis;
        if (node_index < surveys->count)
            free(TAKE_VALUE(surveys->items[node_index], survey));
        else
            vector_push(surveys, survey);
    }
}

FleetView rollout_review(Fleet *fleet, Rollout *rollout, Clock now) {
    uint64_t basis;

    /* A failure that the gates find on the way can change the basis of the nodes that came before. */
    do {
        basis = find_basis(fleet, rollout);
        review_nodes(fleet, rollout, basis);
    } while (basis != find_basis(fleet, rollout));
    return assemble(fleet, rollout, &rollout->surveys, rollout->groups.count, now);
}

void fleet_view_done(FleetView *view) {
    free(view->nodes);
    free(view->members);
    free(view->group_slots);
}
