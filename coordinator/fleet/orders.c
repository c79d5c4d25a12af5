#include "coordinator/fleet/orders.h"

#include "lib/base/shared-text.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

void order_move(Sandbox *sandbox, const Move *move) {
    _cleanup_free_ char *possible = xstrdup(sandbox->order.possible_kernels);
    SandboxOrder *order = &sandbox->order;

    /* The kernel that it has stays possible, because a move that fails goes back to it. */
    list_add(&possible, sandbox->reported.kernel);
    list_add(&possible, move->kernel);
    shared_text_replace(&order->possible_kernels, possible);
    shared_text_replace(&order->kernel, move->kernel);
    order->goal = SANDBOX_SPEC__GOAL__RUNNING;
    order->move++;
    order->drain_usec = move->drain_usec;
    order->needs_clearance = move->needs_clearance;
    order->carries = move->carries;
    order->is_withdrawn = false;
    order->is_parked = false;
}

void order_reboot(Sandbox *sandbox, const char *kernel, bool carries) {
    /* Keep the rollout's drain deadline, so that a reboot cannot extend it. */
    usec_t drain = sandbox->progress.has_slot ? sandbox->order.drain_usec : DEFAULT_DRAIN_USEC;

    order_move(sandbox, &(Move){.kernel = kernel, .drain_usec = drain, .carries = carries});
}

static void set_goal(Sandbox *sandbox, SandboxSpec__Goal goal, bool is_parked) {
    sandbox->order.goal = goal;
    sandbox->order.is_parked = is_parked;
}

/* Half of the time may go on waiting for a brokered request to end. */
void order_pause(Sandbox *sandbox) {
    usec_t patience = checkpoint_patience_usec(sandbox->settings.profile->machine.memory_mib);
    SandboxOrder *order = &sandbox->order;

    set_goal(sandbox, SANDBOX_SPEC__GOAL__PAUSED, false);
    order->move++;
    order->drain_usec = MIN(2 * patience, DRAIN_USEC_MAX);
    order->needs_clearance = order->is_withdrawn = false;
}

/* If the pause has not happened yet and the kernel is the same, there is nothing to do. */
void order_resume(Sandbox *sandbox, const char *kernel) {
    order_reboot(sandbox, kernel, true);
    sandbox->order.is_withdrawn = streq(kernel, sandbox->reported.kernel);
}

void order_stop(Sandbox *sandbox) {
    set_goal(sandbox, SANDBOX_SPEC__GOAL__STOPPED, false);
}

void order_removal(Sandbox *sandbox) {
    set_goal(sandbox, SANDBOX_SPEC__GOAL__REMOVED, false);
}

void order_park(Sandbox *sandbox, usec_t drain) {
    set_goal(sandbox, SANDBOX_SPEC__GOAL__STOPPED, true);
    sandbox->order.drain_usec = drain;
}

void order_park_paused(Sandbox *sandbox, usec_t drain) {
    order_pause(sandbox);
    order_stay_parked(sandbox);
    sandbox->order.drain_usec = drain;
}

void order_stay_parked(Sandbox *sandbox) {
    sandbox->order.is_parked = true;
}

void order_settle(Sandbox *sandbox, uint64_t relocation) {
    sandbox->order.relocation = relocation;
}

void order_fresh_stop(Sandbox *sandbox, bool is_parked) {
    set_goal(sandbox, SANDBOX_SPEC__GOAL__STOPPED, is_parked);
    sandbox->order.move++;
}

void order_withdraw(Sandbox *sandbox) {
    sandbox->order.is_withdrawn = true;
}

void order_shorten_drain(Sandbox *sandbox, usec_t drain) {
    sandbox->order.drain_usec = MIN(sandbox->order.drain_usec, drain);
}

void order_set_last_kernel(Sandbox *sandbox, const char *kernel) {
    shared_text_replace(&sandbox->order.last_kernel, kernel);
}

/* A pause or a resume that has failed leaves the sandbox as it was. */
static void follow_failure(Sandbox *sandbox, SandboxReport__State state) {
    if (sandbox->order.goal == SANDBOX_SPEC__GOAL__RUNNING && state == SANDBOX_REPORT__STATE__PAUSED)
        set_goal(sandbox, SANDBOX_SPEC__GOAL__PAUSED, false);
    else if (sandbox->order.is_parked && state != SANDBOX_REPORT__STATE__PAUSED)
        set_goal(sandbox, SANDBOX_SPEC__GOAL__STOPPED, true);
    else if (sandbox->order.goal == SANDBOX_SPEC__GOAL__PAUSED && state == SANDBOX_REPORT__STATE__STOPPED)
        set_goal(sandbox, SANDBOX_SPEC__GOAL__STOPPED, false);
    else if (sandbox->order.goal == SANDBOX_SPEC__GOAL__PAUSED && state != SANDBOX_REPORT__STATE__PAUSED)
        set_goal(sandbox, SANDBOX_SPEC__GOAL__RUNNING, false);
}

void order_follow_report(Sandbox *sandbox, const SandboxReport *report) {
    const unsigned at_rest = BIT(SANDBOX_REPORT__STATE__RUNNING) | BIT(SANDBOX_REPORT__STATE__STOPPED) |
                             BIT(SANDBOX_REPORT__STATE__FAILED) | BIT(SANDBOX_REPORT__STATE__PAUSED);
    bool is_frozen = report->state == SANDBOX_REPORT__STATE__FROZEN && sandbox_in_quarantine(sandbox);

    if (report->state == SANDBOX_REPORT__STATE__RUNNING || (is_frozen && !isempty(report->kernel)))
        order_set_last_kernel(sandbox, report->kernel);
    if (is_frozen || (report->move == sandbox->order.move && (BIT(report->state) & at_rest)))
        shared_text_replace(&sandbox->order.possible_kernels, "");
    if (report->move == sandbox->order.move && (BIT(report->state) & at_rest))
        follow_failure(sandbox, report->state);
}

void order_adopt(Sandbox *sandbox, const SandboxSpec *stray) {
    order_move(sandbox, &(Move){.kernel = stray->kernel, .drain_usec = stray->drain_usec});
    order_set_last_kernel(sandbox, stray->kernel);
    sandbox->order.goal = stray->goal;
    sandbox->order.move = stray->move;
    sandbox->order.relocation = MIN(stray->relocation, INT64_MAX / 2);
}

bool order_catch_up(Sandbox *sandbox, const SandboxReport *report) {
    bool is_stopped =
        report->state == SANDBOX_REPORT__STATE__STOPPED || report->state == SANDBOX_REPORT__STATE__STOPPING;
    bool is_ahead = report->move > sandbox->order.move && report->move < INT64_MAX;
    bool was_stopped = report->move == sandbox->order.move && report->state == SANDBOX_REPORT__STATE__STOPPED &&
                       sandbox->order.goal == SANDBOX_SPEC__GOAL__RUNNING && !sandbox_in_quarantine(sandbox);

    if (!is_ahead && !was_stopped)
        return false;

    if (!isempty(report->kernel))
        shared_text_replace(&sandbox->order.kernel, report->kernel);
    if (sandbox->order.goal != SANDBOX_SPEC__GOAL__REMOVED)
        set_goal(sandbox, is_stopped ? SANDBOX_SPEC__GOAL__STOPPED : SANDBOX_SPEC__GOAL__RUNNING, false);
    sandbox->order.move = report->move;
    return true;
}

char *order_describe(const Fleet *fleet, const Sandbox *sandbox) {
    const Kernel *kernel = map_get(&fleet->kernels, sandbox->order.kernel);

    if (sandbox_is_in_transit(sandbox))
        return xasprintf("it moves to node %s", sandbox->relocation->target_name);
    if (sandbox->order.is_parked)
        return xasprintf("node %s is being drained", sandbox->placement.node_name);
    if (sandbox->order.needs_clearance)
        return xasprintf("rollout %" PRIu32 " reboots it onto Linux %s", sandbox->progress.rollout, kernel->release);
    return xasprintf("it was asked to reboot onto Linux %s", kernel->release);
}
