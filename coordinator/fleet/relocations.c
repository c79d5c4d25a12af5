#include "coordinator/fleet/relocations.h"

#include "coordinator/fleet/notices.h"
#include "coordinator/fleet/orders.h"
#include "coordinator/fleet/placement.h"
#include "coordinator/fleet/reports.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/fleet/spend.h"
#include "coordinator/kernels/choice.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

/* Its events outlast its record. */
#define REMEMBERED_USEC (10 * USEC_PER_MINUTE)

/* For the target to fetch the image and find the memory once the disk is copied, and for any other step. */
#define PATIENCE_USEC (30 * USEC_PER_MINUTE)

const char *relocation_kernel(const Fleet *fleet, const Sandbox *sandbox) {
    const char *kernel = "";

    sandbox_choose_boot_kernel(fleet, sandbox, map_get(&fleet->channels, sandbox_channel(sandbox)), &kernel, NULL);
    return kernel;
}

static int check_source(const Fleet *fleet, const Sandbox *sandbox, Error *error) {
    const Node *node = sandbox->placement.node;

    if (sandbox_is_relocating(sandbox))
        return error_set(error, -EBUSY, "sandbox %s is moving to node %s already", sandbox->name,
                         sandbox->relocation->target_name);
    if (isempty(sandbox->reported.announced_boot) && !sandbox_move_is_pending(sandbox))
        return error_set(error, -EBUSY, "sandbox %s has never run, so it has nothing to move", sandbox->name);
    if (!node_is_enrolled(node) || !node_is_online(node, fleet_now(fleet)))
        return error_set(error, -EBUSY, "node %s has the disk of sandbox %s, and is not in touch", node->name,
                         sandbox->name);
    if (!node_can_relocate(node))
        return error_set(error, -EBUSY, "the agent of node %s is too old to move a sandbox", node->name);
    if (sandbox_takes_room(sandbox) && isempty(relocation_kernel(fleet, sandbox)))
        return error_set(error, -EBUSY, "the channel of sandbox %s has no kernel that it could boot", sandbox->name);
    return 0;
}

static Needs find_needs(const Fleet *fleet, const Sandbox *sandbox, const char *target) {
    const Image *image = map_get(&fleet->images, sandbox->settings.profile->image);
    Needs needs = {
        .machine = sandbox->settings.profile->machine,
        .kernel = relocation_kernel(fleet, sandbox),
        .node = target,
        .source = sandbox->placement.node,
        .image_mib = image ? howmany(image->size, MIB) : 0,
        .tenant_budget = sandbox_budget_offer(sandbox),
    };

    if (!sandbox_takes_room(sandbox))
        needs.machine.cpus = needs.machine.memory_mib = 0;
    return needs;
}

int sandbox_relocate(Fleet *fleet, const Caller *caller, Sandbox *sandbox, const RelocationRequest *request,
                     Error *error) {
    const Needs needs = find_needs(fleet, sandbox, request->target);
    uint64_t last_number = sandbox->relocation ? sandbox->relocation->number : 0;
    Clock now = fleet_now(fleet);
    Relocation *relocation;
    Node *target;
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    r = sandbox_check_change(caller, sandbox, error);
    if (r < 0)
        return r;

    r = check_source(fleet, sandbox, error);
    if (r < 0)
        return r;

    r = placement_choose(fleet, &needs, now, &target, error);
    if (r < 0)
        return r;

    relocation = record_new(RECORD_RELOCATION);
    string_replace(&relocation->id, id_random().hex);
    string_replace(&relocation->sandbox, sandbox->id);
    string_replace(&relocation->source_name, sandbox->placement.node_name);
    string_replace(&relocation->target_name, target->name);
    relocation->cpus = needs.machine.cpus;
    relocation->memory_mib = needs.machine.memory_mib;
    relocation->disk_mib = needs.machine.disk_mib;
    relocation->drain_usec = request->drain_usec;
    relocation->may_go_cold = request->may_go_cold;
    relocation->is_for_drain = request->is_for_drain;
    relocation->started_usec = now.realtime;

    /* It follows the clock, so that it also grows past those that a restored backup lacks. */
    relocation->number = MAX(MAX(sandbox->order.relocation, last_number) + 1, now.realtime);
    fleet_add(fleet, RECORD_RELOCATION, relocation);
    caller_audit(fleet, caller, sandbox->name);
    return 0;
}

static void enter(Fleet *fleet, Relocation *relocation, RelocationStage stage) {
    relocation->stage = stage;
    relocation->progress_usec = fleet_now(fleet).monotonic;
    relocation->is_stalled = false;
    if (stage >= RELOCATION_CLEARING && relocation->ended_usec == 0)
        relocation->ended_usec = fleet_now(fleet).realtime;
    free(TAKE_PTR(relocation->detail));
    fleet_save(fleet, RECORD_RELOCATION, relocation);
}

/* A pause that is under way may yet fail, and would then leave it running. */
void sandbox_park(Fleet *fleet, Sandbox *sandbox, usec_t drain) {
    SandboxReport__State state = sandbox_state(sandbox);

    if (sandbox->order.goal == SANDBOX_SPEC__GOAL__PAUSED && state != SANDBOX_REPORT__STATE__PAUSED)
        order_stay_parked(sandbox);
    else if (sandbox->order.goal != SANDBOX_SPEC__GOAL__RUNNING || state == SANDBOX_REPORT__STATE__FAILED)
        return;
    else if (node_can_save(sandbox->placement.node) && !sandbox->settings.profile->is_cold)
        order_park_paused(sandbox, drain);
    else
        order_park(sandbox, drain);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}

static bool may_be_ordered(const Sandbox *sandbox) {
    return sandbox->order.goal != SANDBOX_SPEC__GOAL__REMOVED && !sandbox_in_quarantine(sandbox);
}

/* With no kernel to boot, it stays at rest. */
static void resume(const Fleet *fleet, const Relocation *relocation, Sandbox *sandbox, const Node *node) {
    const char *kernel = relocation_kernel(fleet, sandbox);

    if (!relocation->resumes || !may_be_ordered(sandbox) || sandbox->order.goal == SANDBOX_SPEC__GOAL__RUNNING)
        return;

    if (node->service == NODE_DRAINED || isempty(kernel))
        order_stay_parked(sandbox);
    else if (sandbox->order.goal == SANDBOX_SPEC__GOAL__PAUSED)
        order_resume(sandbox, kernel);
    else
        order_reboot(sandbox, kernel, false);
}

static void return_to_source(Fleet *fleet, const Relocation *relocation, Sandbox *sandbox) {
    _cleanup_free_ char *detail =
        xasprintf("it stays on node %s, because %s", relocation->source_name, relocation->error);

    order_settle(sandbox, MAX(sandbox->order.relocation, relocation->number));
    resume(fleet, relocation, sandbox, relocation->source);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
    notice_add(fleet, sandbox, EVENT_MOVE_FAILED, detail, fleet_now(fleet).realtime);

    if (relocation->is_for_drain && relocation->source->service == NODE_DRAINED && may_be_ordered(sandbox))
        sandbox_park(fleet, sandbox, relocation->drain_usec);
}

void relocation_call_off(Fleet *fleet, Relocation *relocation, const char *reason) {
    Sandbox *sandbox = map_get(&relocation->source->sandboxes, relocation->sandbox);

    if (relocation->stage >= RELOCATION_LANDING)
        return;

    string_replace_disarmed(&relocation->error, reason);
    enter(fleet, relocation, relocation->stage == RELOCATION_WAITING ? RELOCATION_ENDED : RELOCATION_CLEARING);
    if (sandbox)
        return_to_source(fleet, relocation, sandbox);
}

/* This one commit is what moves the sandbox. */
static void land(Fleet *fleet, Relocation *relocation, Sandbox *sandbox) {
    enter(fleet, relocation, RELOCATION_LANDING);
    order_settle(sandbox, relocation->number);
    resume(fleet, relocation, sandbox, relocation->target);
    sandbox_await_report(sandbox);
    sandbox_place_anew(fleet, sandbox, relocation->target);
}

static bool is_settled(const Sandbox *sandbox) {
    SandboxReport__State state = sandbox_state(sandbox);

    return !sandbox_move_is_pending(sandbox) && state != SANDBOX_REPORT__STATE__STARTING &&
           state != SANDBOX_REPORT__STATE__SWAPPING && state != SANDBOX_REPORT__STATE__STOPPING;
}

static void go_cold(Relocation *relocation, Sandbox *sandbox, const char *reason) {
    string_replace(&relocation->cold_reason, reason);
    order_park(sandbox, relocation->drain_usec);
}

static void hand_over(Fleet *fleet, Relocation *relocation, Sandbox *sandbox) {
    SandboxReport__State state = sandbox_state(sandbox);
    bool resumes = state == SANDBOX_REPORT__STATE__RUNNING || sandbox->order.is_parked;

    if (resumes && relocation->cpus == 0) {
        relocation_call_off(fleet, relocation, "it was started meanwhile");
        return;
    }

    if (state == SANDBOX_REPORT__STATE__RUNNING && sandbox->settings.profile->is_cold)
        go_cold(relocation, sandbox, "it is set to be cold");
    else if (state == SANDBOX_REPORT__STATE__RUNNING)
        order_pause(sandbox);
    else if (state == SANDBOX_REPORT__STATE__FAILED)
        order_stop(sandbox);

    relocation->resumes = resumes;
    enter(fleet, relocation, RELOCATION_HANDING_OVER);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}

static void follow_failed_pause(Fleet *fleet, Relocation *relocation, Sandbox *sandbox) {
    _cleanup_free_ char *reason = xasprintf("its processes could not be saved: %s", sandbox->reported.move_error);

    if (!relocation->may_go_cold) {
        relocation_call_off(fleet, relocation, reason);
        return;
    }

    go_cold(relocation, sandbox, reason);
    fleet_save(fleet, RECORD_RELOCATION, relocation);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}

static const char *describe_processes(const Relocation *relocation, const Sandbox *sandbox) {
    if (!relocation->resumes)
        return "";
    if (sandbox_state(sandbox) != SANDBOX_REPORT__STATE__RUNNING)
        return ", but could not start there";
    return sandbox->reported.carry == SANDBOX_REPORT__CARRY__CARRIED ? ", with its processes" : ", and booted cold";
}

static void finish_landing(Fleet *fleet, Relocation *relocation, const Sandbox *sandbox, Clock now) {
    _cleanup_free_ char *detail =
        xasprintf("it moved from node %s to %s%s%s%s", relocation->source_name, relocation->target_name,
                  describe_processes(relocation, sandbox), isempty(relocation->cold_reason) ? "" : ", because ",
                  relocation->cold_reason);

    notice_add(fleet, sandbox, EVENT_MOVED, detail, now.realtime);
    enter(fleet, relocation, RELOCATION_CLEARING);
}

/* NULL if it can go on. */
static const char *find_obstacle(const Relocation *relocation, const Sandbox *sandbox, Clock now) {
    if (!sandbox || sandbox->order.goal == SANDBOX_SPEC__GOAL__REMOVED)
        return "it was removed";
    if (sandbox_in_quarantine(sandbox))
        return "it was put in quarantine";
    if (!node_is_enrolled(relocation->source) || node_is_silent(relocation->source, now))
        return "its own node is not in touch";
    if (relocation->target->service != NODE_IN_SERVICE)
        return "the other node was taken out of service";
    if (relocation->stage == RELOCATION_COPYING && relocation->copied_usec > 0 && !relocation->is_target_ready &&
        now.monotonic > relocation->copied_usec + PATIENCE_USEC)
        return "the other node did not get ready for it in half an hour";
    if (relocation->stage > RELOCATION_WAITING && relocation->progress_usec > 0 &&
        now.monotonic > relocation->progress_usec + relocation->drain_usec + PATIENCE_USEC)
        return "it made no progress in half an hour";
    return node_is_silent(relocation->target, now) ? "the other node is not in touch" : NULL;
}

static bool has_turn(const Fleet *fleet, const Relocation *relocation) {
    if (MAX(relocation->source->relocations, relocation->target->relocations) >= RELOCATIONS_PER_NODE)
        return false;

    MAP_FOREACH(const Relocation, earlier, &fleet->relocations)
        if (earlier->stage == RELOCATION_CLEARING && relocation_leftover_node(earlier) == relocation->target &&
            streq(earlier->sandbox, relocation->sandbox))
            return false;
    return true;
}

static void advance_on_source(Fleet *fleet, Relocation *relocation, Clock now) {
    Sandbox *sandbox = map_get(&relocation->source->sandboxes, relocation->sandbox);
    const char *obstacle = find_obstacle(relocation, sandbox, now);

    if (relocation->progress_usec == 0)
        relocation->progress_usec = now.monotonic;

    if (obstacle)
        relocation_call_off(fleet, relocation, obstacle);
    else if (relocation->stage == RELOCATION_WAITING && is_settled(sandbox) && has_turn(fleet, relocation))
        enter(fleet, relocation, RELOCATION_COPYING);
    else if (relocation->stage == RELOCATION_COPYING && relocation->is_source_ready && relocation->is_target_ready &&
             is_settled(sandbox) && !sandbox->progress.has_slot)
        hand_over(fleet, relocation, sandbox);
    else if (relocation->stage == RELOCATION_HANDING_OVER && sandbox->order.goal == SANDBOX_SPEC__GOAL__RUNNING)
        follow_failed_pause(fleet, relocation, sandbox);
}

static void advance_on_target(Fleet *fleet, Relocation *relocation, Clock now) {
    const Sandbox *sandbox = map_get(&relocation->target->sandboxes, relocation->sandbox);
    bool is_stalled = !node_is_enrolled(relocation->target) || node_is_silent(relocation->target, now);

    if (TAKE_VALUE(relocation->is_stalled, is_stalled) != is_stalled)
        fleet_save(fleet, RECORD_RELOCATION, relocation);

    if (!sandbox)
        enter(fleet, relocation, RELOCATION_CLEARING);
    else if (sandbox->reported.hash != 0 && (is_settled(sandbox) || sandbox_in_quarantine(sandbox)))
        finish_landing(fleet, relocation, sandbox, now);
}

bool relocation_turn_back(Fleet *fleet, Sandbox *sandbox) {
    Relocation *relocation = sandbox->relocation;

    if (!relocation || relocation->stage != RELOCATION_LANDING || relocation->source->service == NODE_RETIRED)
        return false;

    string_replace(&relocation->error, "the other node was retired");
    enter(fleet, relocation, RELOCATION_CLEARING);
    sandbox_await_report(sandbox);
    sandbox_place_anew(fleet, sandbox, relocation->source);
    return_to_source(fleet, relocation, sandbox);
    return true;
}

void relocation_note_arrival(Fleet *fleet, const Sandbox *sandbox) {
    Relocation *relocation = sandbox->relocation;

    if (!sandbox_is_relocating(sandbox))
        return;

    /* It has moved again since, and the nodes of this move have cleared up already. */
    enter(fleet, relocation, relocation->number == sandbox->order.relocation ? RELOCATION_CLEARING : RELOCATION_ENDED);
}

void relocations_take_inventory(Fleet *fleet, const Node *node) {
    MAP_FOREACH(Relocation, relocation, &fleet->relocations)
        if ((relocation->source == node || relocation->target == node) && !relocation_is_unconfirmed(relocation))
            relocation_call_off(fleet, relocation, "the coordinator was restored from a backup");
}

/* A node may have given a disk up for a move that a restored backup lacks. It is that node's again once every node has
 * said what it has, and none has claimed it. */
static void settle_forgotten(Fleet *fleet) {
    MAP_FOREACH(const Node, node, &fleet->nodes)
        if (node_owes_inventory(node))
            return;

    MAP_FOREACH(Sandbox, sandbox, &fleet->sandboxes)
        if (sandbox->reported.transit > sandbox->order.relocation && !sandbox_is_relocating(sandbox)) {
            order_settle(sandbox, sandbox->reported.transit);
            fleet_save(fleet, RECORD_SANDBOX, sandbox);
        }
    fleet->are_transits_settled = true;
}

void relocations_advance(Fleet *fleet, Clock now) {
    if (!fleet->are_transits_settled)
        settle_forgotten(fleet);

    /* Backwards, because the last entry takes the place of one that is deleted. */
    for (size_t i = fleet->relocations.count; i-- > 0;) {
        Relocation *relocation = fleet->relocations.entries[i].value;

        if (relocation_is_unconfirmed(relocation))
            continue;

        if (relocation->stage < RELOCATION_LANDING)
            advance_on_source(fleet, relocation, now);
        else if (relocation->stage == RELOCATION_LANDING)
            advance_on_target(fleet, relocation, now);
        else if (relocation->stage == RELOCATION_CLEARING &&
                 relocation_leftover_node(relocation)->service == NODE_RETIRED)
            enter(fleet, relocation, RELOCATION_ENDED);
        else if (relocation->stage == RELOCATION_ENDED && now.realtime > relocation->ended_usec + REMEMBERED_USEC)
            fleet_delete(fleet, RECORD_RELOCATION, relocation);
    }
}

static void take_progress(Fleet *fleet, Relocation *relocation, const Node *node, const RelocationReport *report) {
    Sandbox *sandbox = map_get(&relocation->source->sandboxes, relocation->sandbox);
    _cleanup_free_ char *failure = NULL;

    if (node == relocation->source) {
        relocation->is_source_ready = report->state == RELOCATION_REPORT__STATE__READY;
        if (relocation->copied_bytes != report->copied_bytes)
            relocation->progress_usec = fleet_now(fleet).monotonic;
        relocation->copied_bytes = MIN(report->copied_bytes, INT64_MAX);
        if (relocation->is_source_ready && relocation->copied_usec == 0)
            relocation->copied_usec = fleet_now(fleet).monotonic;
    } else {
        relocation->is_target_ready = report->state == RELOCATION_REPORT__STATE__READY;
        string_replace_disarmed(&relocation->detail, report->detail);
    }

    if (report->state == RELOCATION_REPORT__STATE__FAILED) {
        failure = xasprintf("node %s failed: %s", node->name, report->detail);
        relocation_call_off(fleet, relocation, failure);
    } else if (report->state == RELOCATION_REPORT__STATE__ARRIVED && node == relocation->target &&
               relocation->stage == RELOCATION_HANDING_OVER && !find_obstacle(relocation, sandbox, fleet_now(fleet)) &&
               sandbox->order.goal != SANDBOX_SPEC__GOAL__RUNNING && is_settled(sandbox))
        land(fleet, relocation, sandbox);
}

static Relocation *find_reported(const Fleet *fleet, const RelocationReport *report) {
    MAP_FOREACH(Relocation, relocation, &fleet->relocations)
        if (relocation->number == report->id && streq(relocation->sandbox, report->sandbox))
            return relocation;
    return NULL;
}

void relocations_take_report(Fleet *fleet, const Node *node, const RelocationReport *report) {
    Relocation *relocation = find_reported(fleet, report);

    if (!relocation || relocation_is_unconfirmed(relocation) ||
        (node != relocation->source && node != relocation->target) || strlen(report->detail) > LINK_TEXT_MAX)
        return;

    if (relocation->stage == RELOCATION_COPYING || relocation->stage == RELOCATION_HANDING_OVER)
        take_progress(fleet, relocation, node, report);
    else if (relocation->stage == RELOCATION_CLEARING && node == relocation_leftover_node(relocation) &&
             report->state == RELOCATION_REPORT__STATE__DISCARDED)
        enter(fleet, relocation, RELOCATION_ENDED);
}
