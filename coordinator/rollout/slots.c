#include "coordinator/rollout/slots.h"

#include "coordinator/fleet/orders.h"
#include "coordinator/rollout/gates.h"
#include "lib/base/shared-text.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

/* On a node where nothing has changed, only time can free a slot. */
#define TENDING_USEC (500 * USEC_PER_MSEC)

bool slot_is_spared(const Sandbox *sandbox, const Rollout *rollout) {
    return sandbox->progress.spared_until_usec > rollout->started_usec && sandbox->settings.expires_usec > 0 &&
           sandbox->settings.expires_usec <= sandbox->progress.spared_until_usec;
}

static bool spare(Fleet *fleet, Sandbox *sandbox, const Rollout *rollout, usec_t now) {
    usec_t expires = sandbox->settings.expires_usec;

    if (expires <= now || expires > now + rollout->drain_usec ||
        sandbox->progress.spared_until_usec > rollout->started_usec)
        return false;

    sandbox->progress.spared_until_usec = expires;
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
    return true;
}

void slot_take(Fleet *fleet, Sandbox *sandbox, Rollout *rollout, const char *kernel, Clock now) {
    bool is_new = sandbox->progress.rollout != rollout->id;
    bool carries = !rollout->is_cold && !sandbox->settings.profile->is_cold;

    if (spare(fleet, sandbox, rollout, now.realtime))
        return;

    if (is_new || (rollout->state == ROLLOUT_ROLLING_BACK && !streq(sandbox->order.kernel, kernel))) {
        sandbox->progress.attempts = 0;
        sandbox->progress.health_before = sandbox->reported.health;
    }
    if (is_new) {
        sandbox->progress.rollout = rollout->id;
        sandbox->progress.is_blamed = false;
        shared_text_replace(&sandbox->progress.kernel_before,
                            rollout->state == ROLLOUT_ROLLING_BACK ? "" : sandbox->reported.kernel);
        rollout->tried += rollout->state != ROLLOUT_ROLLING_BACK;
    }

    sandbox->progress.attempts++;
    sandbox->progress.has_slot = true;
    sandbox->progress.slot_usec = now.monotonic;
    sandbox->progress.slot_drain_usec = rollout->drain_usec;
    sandbox->progress.probe_usec = 0;
    map_put(&fleet->slots, sandbox->id, sandbox);
    vector_push(&sandbox->placement.node->slots, sandbox);
    order_move(
        sandbox,
        &(Move){.kernel = kernel, .drain_usec = rollout->drain_usec, .needs_clearance = true, .carries = carries});
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}

static void blame(Fleet *fleet, Sandbox *sandbox, const Failure *failure) {
    if (!gate_count_failure(fleet, sandbox, failure))
        return;

    sandbox->progress.is_blamed = true;
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}

void slot_check_gates(Fleet *fleet, Sandbox *sandbox) {
    Failure failure = gate_find_failure(sandbox);

    if (failure.what)
        blame(fleet, sandbox, &failure);
}

void slots_reset_attempts(Fleet *fleet, const Rollout *rollout) {
    MAP_FOREACH(Sandbox, sandbox, &fleet->sandboxes)
        if (sandbox->progress.rollout == rollout->id && sandbox->progress.attempts > 0) {
            sandbox->progress.attempts = 0;
            fleet_save(fleet, RECORD_SANDBOX, sandbox);
        }
}

static void withdraw(Fleet *fleet, Sandbox *sandbox) {
    if (!sandbox_move_is_pending(sandbox) || !sandbox->order.needs_clearance || sandbox->order.is_withdrawn)
        return;

    order_withdraw(sandbox);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}

void slots_withdraw(Fleet *fleet, const Rollout *rollout) {
    MAP_FOREACH(Sandbox, sandbox, &fleet->slots)
        if (sandbox->progress.rollout == rollout->id)
            withdraw(fleet, sandbox);
}

void slots_inherit(Fleet *fleet, Rollout *rollout) {
    MAP_FOREACH(Sandbox, sandbox, &fleet->sandboxes) {
        bool is_hurried = sandbox->progress.has_slot && sandbox->order.drain_usec > rollout->drain_usec;
        bool is_adopted = sandbox->progress.rollout > 0 && !rollout->keeps_kernels &&
                          !streq(rollout->from_kernel, rollout->to_kernel) &&
                          streq(sandbox->reported.kernel, rollout->to_kernel) &&
                          streq(sandbox->order.kernel, rollout->to_kernel);

        if (!streq(sandbox_channel(sandbox), rollout->channel) || !(is_hurried || is_adopted))
            continue;

        if (is_hurried)
            order_shorten_drain(sandbox, rollout->drain_usec);
        if (is_adopted) {
            sandbox->progress.rollout = rollout->id;
            sandbox->progress.attempts = 0;
            sandbox->progress.is_blamed = false;
            rollout->tried++;
        }
        fleet_save(fleet, RECORD_SANDBOX, sandbox);
    }
}

void slot_release(Fleet *fleet, Sandbox *sandbox) {
    sandbox->progress.has_slot = false;
    map_remove(&fleet->slots, sandbox->id);
    vector_remove(&sandbox->placement.node->slots, sandbox);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}

/* A node counts as one failure, and its silence is not held against its sandboxes' attempts. */
static void expire_node(Fleet *fleet, const Node *node, usec_t silence) {
    bool is_blamed = false;

    for (size_t i = node->slots.count; i-- > 0;) {
        Sandbox *sandbox = node->slots.items[i];

        if (silence < CLEARANCE_USEC + sandbox->progress.slot_drain_usec + HANDOVER_USEC)
            continue;

        if (!is_blamed && !sandbox->progress.is_blamed) {
            blame(fleet, sandbox,
                  &(Failure){
                      .what = "was moving when its node fell silent", .detail = node->name, .is_nodes_fault = true});
            is_blamed = sandbox->progress.is_blamed;
        }
        sandbox->progress.attempts -= sandbox->progress.attempts > 0;
        withdraw(fleet, sandbox);
        slot_release(fleet, sandbox);
    }
}

static void note_duration(Fleet *fleet, const Sandbox *sandbox, Clock now) {
    Rollout *rollout = fleet->rollouts.items[sandbox->progress.rollout - 1];
    usec_t duration = now.monotonic - sandbox->progress.slot_usec;

    if (!sandbox->order.is_withdrawn && !sandbox->progress.is_blamed)
        rollout->move_usec = rollout->move_usec > 0 ? (7 * rollout->move_usec + duration) / 8 : duration;
}

/* An agent of the first release says nothing of this, and every move of its is cold. */
static void count_move(Fleet *fleet, const Sandbox *sandbox) {
    Rollout *rollout = fleet->rollouts.items[sandbox->progress.rollout - 1];
    SandboxReport__Carry carry = sandbox->reported.carry;

    if (!isempty(sandbox->reported.move_error) ||
        (carry == SANDBOX_REPORT__CARRY__NO_CARRY && sandbox->order.is_withdrawn))
        return;

    if (carry == SANDBOX_REPORT__CARRY__CARRIED)
        rollout->carried++;
    else if (carry == SANDBOX_REPORT__CARRY__LOST)
        rollout->lost_processes++;
    else
        rollout->went_cold++;
    fleet_save(fleet, RECORD_ROLLOUT, rollout);
}

static void await_probe(Fleet *fleet, Sandbox *sandbox, Clock now) {
    const Rollout *rollout = fleet->rollouts.items[sandbox->progress.rollout - 1];
    bool is_undecided = sandbox->reported.state == SANDBOX_REPORT__STATE__RUNNING && gate_awaits_probe(sandbox) &&
                        sandbox->reported.health != HEALTH__UNHEALTHY;

    if (sandbox->progress.probe_usec == 0)
        sandbox->progress.probe_usec = now.monotonic;
    if (is_undecided && now.monotonic - sandbox->progress.probe_usec < rollout->health_timeout_usec)
        return;

    if (is_undecided)
        blame(fleet, sandbox, &(Failure){.what = "did not pass its health probe in time"});
    note_duration(fleet, sandbox, now);
    count_move(fleet, sandbox);
    slot_release(fleet, sandbox);
}

static void tend(Fleet *fleet, Sandbox *sandbox, Clock now) {
    bool is_at_rest = sandbox->reported.state == SANDBOX_REPORT__STATE__RUNNING ||
                      sandbox->reported.state == SANDBOX_REPORT__STATE__FAILED;
    bool is_late = sandbox->progress.slot_usec > 0 &&
                   now.monotonic - sandbox->progress.slot_usec > sandbox->order.drain_usec + MOVE_PATIENCE_USEC;

    if (sandbox->progress.slot_usec == 0)
        sandbox->progress.slot_usec = now.monotonic;
    slot_check_gates(fleet, sandbox);

    /* An owner's own reboot keeps the slot only until the new kernel is reached, so that reboots cannot keep it for
     * ever. */
    if (sandbox->order.goal != SANDBOX_SPEC__GOAL__RUNNING ||
        (!sandbox->order.needs_clearance && (is_late || streq(sandbox->reported.kernel, sandbox->order.kernel))))
        slot_release(fleet, sandbox);
    else if (!sandbox_move_is_pending(sandbox) && is_at_rest)
        await_probe(fleet, sandbox, now);
    else if (is_late) {
        blame(fleet, sandbox, &(Failure){.what = "did not move in time", .detail = sandbox->reported.detail});
        withdraw(fleet, sandbox);
    }
}

/* When most nodes are silent, the fault is as likely the coordinator's. That time is held against none of them. */
static bool most_nodes_are_silent(const Fleet *fleet, Clock now) {
    size_t silent = 0, total = 0;

    MAP_FOREACH(const Node, node, &fleet->nodes) {
        total += node_is_enrolled(node);
        silent += node_is_enrolled(node) && node_is_silent(node, now);
    }
    return 2 * silent > total;
}

void slots_tend_node(Fleet *fleet, Node *node, Clock now) {
    usec_t silence = now.monotonic - MIN(now.monotonic, MAX(node->heard_usec, fleet->outage_usec));

    node->tended_revision = node->revision;
    node->tended_usec = now.monotonic;
    if (node_is_silent(node, now)) {
        VECTOR_FOREACH(Sandbox, sandbox, &node->slots)
            sandbox->progress.slot_usec = sandbox->progress.probe_usec = 0;
        expire_node(fleet, node, silence);
        return;
    }

    for (size_t i = node->slots.count; i-- > 0;)
        tend(fleet, node->slots.items[i], now);
}

/* A sandbox that was left to expire would otherwise stay exposed for as long as the clock went back. */
static void spare_afresh(Fleet *fleet) {
    MAP_FOREACH(Sandbox, sandbox, &fleet->sandboxes)
        if (TAKE_VALUE(sandbox->progress.spared_until_usec, 0) > 0)
            fleet_touch(fleet, RECORD_SANDBOX, sandbox);
}

void slots_tend(Fleet *fleet, Clock now) {
    Clock before = TAKE_VALUE(fleet->tended, now);

    if (before.realtime > 0 && now.realtime + USEC_PER_SEC < before.realtime + (now.monotonic - before.monotonic))
        spare_afresh(fleet);
    if (fleet->slots.count == 0)
        return;

    if (most_nodes_are_silent(fleet, now))
        fleet->outage_usec = now.monotonic;
    MAP_FOREACH(Node, node, &fleet->nodes)
        if (node->tended_revision != node->revision || now.monotonic - node->tended_usec >= TENDING_USEC ||
            node_is_silent(node, now))
            slots_tend_node(fleet, node, now);
}

Vector slots_list_cleared(const Node *node) {
    Vector ids = {0};

    VECTOR_FOREACH(const Sandbox, sandbox, &node->slots)
        if (sandbox_move_is_pending(sandbox) && !sandbox->order.is_withdrawn)
            vector_push(&ids, sandbox->id);
    return ids;
}
