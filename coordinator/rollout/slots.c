#include "coordinator/rollout/slots.h"

#include "coordinator/fleet/nodes.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/rollout/gates.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

void slot_take(Fleet *fleet, Sandbox *sandbox, Rollout *rollout, const char *kernel, Clock now) {
    bool is_new = sandbox->rollout != rollout->id;

    if (is_new || (rollout->state == ROLLOUT_ROLLING_BACK && !streq(sandbox->ordered_kernel, kernel))) {
        sandbox->attempts = 0;
        sandbox->health_before = sandbox->health;
    }
    if (is_new) {
        sandbox->rollout = rollout->id;
        sandbox->is_blamed = false;
        shared_text_replace(&sandbox->kernel_before, rollout->state == ROLLOUT_ROLLING_BACK ? "" : sandbox->kernel);
        rollout->tried += rollout->state != ROLLOUT_ROLLING_BACK;
    }

    sandbox->attempts++;
    sandbox->has_slot = true;
    sandbox->slot_usec = now.monotonic;
    sandbox->slot_drain_usec = rollout->drain_usec;
    sandbox->probe_usec = 0;
    map_put(&fleet->slots, sandbox->id, sandbox);
    vector_push(&sandbox->home->slots, sandbox);
    sandbox_order_move(fleet, sandbox, &(Order){kernel, rollout->drain_usec, .needs_clearance = true});
}

static void withdraw(Fleet *fleet, Sandbox *sandbox) {
    if (sandbox_move_is_pending(sandbox) && sandbox->needs_clearance && !TAKE_VALUE(sandbox->is_withdrawn, true))
        fleet_save(fleet, RECORD_SANDBOX, sandbox);
}

void slots_withdraw(Fleet *fleet, const Rollout *rollout) {
    MAP_FOREACH(Sandbox, sandbox, &fleet->slots)
        if (sandbox->rollout == rollout->id)
            withdraw(fleet, sandbox);
}

void slots_inherit(Fleet *fleet, Rollout *rollout) {
    MAP_FOREACH(Sandbox, sandbox, &fleet->sandboxes) {
        bool is_hurried = sandbox->has_slot && sandbox->drain_usec > rollout->drain_usec;
        bool is_adopted =
            sandbox->rollout > 0 && !rollout->keeps_kernels && !streq(rollout->from_kernel, rollout->to_kernel) &&
            streq(sandbox->kernel, rollout->to_kernel) && streq(sandbox->ordered_kernel, rollout->to_kernel);

        if (!streq(sandbox->profile->channel, rollout->channel) || !(is_hurried || is_adopted))
            continue;

        if (is_hurried)
            sandbox->drain_usec = rollout->drain_usec;
        if (is_adopted) {
            sandbox->rollout = rollout->id;
            sandbox->attempts = sandbox->is_blamed = 0;
            rollout->tried++;
        }
        fleet_save(fleet, RECORD_SANDBOX, sandbox);
    }
}

void slot_release(Fleet *fleet, Sandbox *sandbox) {
    sandbox->has_slot = false;
    map_remove(&fleet->slots, sandbox->id);
    vector_remove(&sandbox->home->slots, sandbox);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}

/* A node counts as one failure, and its silence is not held against its sandboxes' attempts. */
static void expire_node(Fleet *fleet, const Node *node, usec_t silence) {
    bool is_blamed = false;

    for (size_t i = node->slots.count; i-- > 0;) {
        Sandbox *sandbox = node->slots.items[i];

        if (silence < CLEARANCE_USEC + sandbox->slot_drain_usec + HANDOVER_USEC)
            continue;

        if (!is_blamed && !sandbox->is_blamed) {
            gate_blame_node(fleet, sandbox);
            is_blamed = sandbox->is_blamed;
        }
        sandbox->attempts -= sandbox->attempts > 0;
        withdraw(fleet, sandbox);
        slot_release(fleet, sandbox);
    }
}

static void note_duration(Fleet *fleet, const Sandbox *sandbox, Clock now) {
    Rollout *rollout = fleet->rollouts.items[sandbox->rollout - 1];
    usec_t duration = now.monotonic - sandbox->slot_usec;

    if (!sandbox->is_withdrawn && !sandbox->is_blamed)
        rollout->move_usec = rollout->move_usec > 0 ? (7 * rollout->move_usec + duration) / 8 : duration;
}

static void await_probe(Fleet *fleet, Sandbox *sandbox, Clock now) {
    const Rollout *rollout = fleet->rollouts.items[sandbox->rollout - 1];
    bool is_undecided = sandbox->state == SANDBOX_REPORT__STATE__RUNNING && gate_awaits_probe(sandbox) &&
                        sandbox->health != HEALTH__UNHEALTHY;

    sandbox->probe_usec = sandbox->probe_usec ?: now.monotonic;
    if (is_undecided && now.monotonic - sandbox->probe_usec < rollout->health_timeout_usec)
        return;

    if (is_undecided)
        gate_blame(fleet, sandbox, "did not pass its health probe in time", "");
    note_duration(fleet, sandbox, now);
    slot_release(fleet, sandbox);
}

static void tend(Fleet *fleet, Sandbox *sandbox, Clock now) {
    bool is_at_rest =
        sandbox->state == SANDBOX_REPORT__STATE__RUNNING || sandbox->state == SANDBOX_REPORT__STATE__FAILED;
    bool is_late =
        sandbox->slot_usec > 0 && now.monotonic - sandbox->slot_usec > sandbox->drain_usec + MOVE_PATIENCE_USEC;

    sandbox->slot_usec = sandbox->slot_usec ?: now.monotonic;
    gate_check(fleet, sandbox);

    /* An owner's own reboot keeps the slot only until the new kernel is reached, so that reboots cannot keep it for
     * ever. */
    if (sandbox->goal != SANDBOX_SPEC__GOAL__RUNNING ||
        (!sandbox->needs_clearance && (is_late || streq(sandbox->kernel, sandbox->ordered_kernel))))
        slot_release(fleet, sandbox);
    else if (!sandbox_move_is_pending(sandbox) && is_at_rest)
        await_probe(fleet, sandbox, now);
    else if (is_late) {
        gate_blame(fleet, sandbox, "did not move in time", sandbox->detail);
        withdraw(fleet, sandbox);
    }
}

/* When most nodes are silent, the fault is as likely the coordinator's. That time is held against none of them. */
static bool is_in_the_dark(const Fleet *fleet, Clock now) {
    size_t silent = 0, total = 0;

    MAP_FOREACH(const Node, node, &fleet->nodes) {
        total += node_is_enrolled(node);
        silent += node_is_enrolled(node) && node_is_silent(node, now);
    }
    return 2 * silent > total;
}

void slots_tend_node(Fleet *fleet, Node *node, Clock now) {
    usec_t silence = now.monotonic - MIN(now.monotonic, MAX(node->heard_usec, fleet->dark_usec));

    if (node_is_silent(node, now)) {
        VECTOR_FOREACH(Sandbox, sandbox, &node->slots)
            sandbox->slot_usec = sandbox->probe_usec = 0;
        expire_node(fleet, node, silence);
        return;
    }

    for (size_t i = node->slots.count; i-- > 0;)
        tend(fleet, node->slots.items[i], now);
}

void slots_tend(Fleet *fleet, Clock now) {
    if (fleet->slots.count == 0)
        return;

    if (is_in_the_dark(fleet, now))
        fleet->dark_usec = now.monotonic;
    MAP_FOREACH(Node, node, &fleet->nodes)
        slots_tend_node(fleet, node, now);
}

Vector slots_list_cleared(const Node *node) {
    Vector ids = {0};

    VECTOR_FOREACH(const Sandbox, sandbox, &node->slots)
        if (sandbox_move_is_pending(sandbox) && !sandbox->is_withdrawn)
            vector_push(&ids, sandbox->id);
    return ids;
}
