#include "coordinator/fleet/notices.h"

#include "coordinator/fleet/orders.h"
#include "coordinator/journal/events.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

/* Its events are told from those of an earlier sandbox of its name by their time. So none is dated before it was made,
 * even if the clock has been set back. */
static void add_event(Fleet *fleet, const Sandbox *sandbox, Event event, usec_t now) {
    event.subject = sandbox->name;
    event.owner = sandbox_owner(sandbox);
    event_add(fleet, &event, MAX(now, sandbox->created_usec));
}

void notice_add(Fleet *fleet, const Sandbox *sandbox, EventKind kind, const char *detail, usec_t now) {
    add_event(fleet, sandbox, (Event){.kind = kind, .detail = detail}, now);
}

static void notice_drain(Fleet *fleet, const Sandbox *sandbox, usec_t now) {
    const SandboxReported *reported = &sandbox->reported;
    usec_t left = reported->drain_ends_usec - MIN(reported->drain_ends_usec, sandbox->placement.node->clock_usec);
    _cleanup_free_ char *purpose = order_describe(fleet, sandbox);
    _cleanup_free_ char *detail =
        xasprintf("%s%s%s", purpose, isempty(reported->carry_detail) ? "" : ", cold, because ", reported->carry_detail);

    add_event(fleet, sandbox,
              (Event){.kind = EVENT_DRAIN_STARTED, .detail = detail, .deadline_usec = now + MIN(left, DRAIN_USEC_MAX)},
              now);
}

static void notice_kernel(Fleet *fleet, const Sandbox *sandbox, EventKind kind, const char *processes, usec_t now) {
    const Kernel *kernel = map_get(&fleet->kernels, sandbox->reported.kernel);
    _cleanup_free_ char *detail = xasprintf("it runs Linux %s (" DIGEST_SHORT ")%s%s", kernel->release, kernel->digest,
                                            processes, sandbox->reported.carry_detail);

    notice_add(fleet, sandbox, kind, detail, now);
}

static const char *explain_reboot(const Sandbox *sandbox) {
    if (sandbox->reported.carry == SANDBOX_REPORT__CARRY__LOST)
        return "; its processes were lost, because the restore failed: ";
    if (!isempty(sandbox->reported.carry_detail))
        return "; it booted cold, because ";
    if (sandbox->order.carries && !node_can_save(sandbox->placement.node))
        return "; it booted cold, because its node's agent is too old to carry processes";
    return sandbox->order.needs_clearance && !sandbox->order.carries ? "; it booted cold, as was asked" : "";
}

void notice_changes(Fleet *fleet, const Sandbox *sandbox, const SandboxReported *before, usec_t now) {
    const SandboxReported *reported = &sandbox->reported;
    bool had_no_vm = before->state == SANDBOX_REPORT__STATE__PAUSED || before->state == SANDBOX_REPORT__STATE__STARTING;
    bool ends_move = reported->ended_move != before->ended_move;

    if (reported->drain_ends_usec != before->drain_ends_usec && reported->drain_ends_usec > 0)
        notice_drain(fleet, sandbox, now);

    /* A relocation has events of its own. */
    if (sandbox_is_in_transit(sandbox))
        return;

    if (reported->state == SANDBOX_REPORT__STATE__PAUSED && ends_move)
        notice_add(fleet, sandbox, EVENT_PAUSED,
                   isempty(reported->move_error) ? "its processes are saved on its disk" : reported->move_error, now);
    if (reported->state != SANDBOX_REPORT__STATE__RUNNING || isempty(before->announced_boot))
        return;

    if (!streq(reported->boot, before->announced_boot))
        notice_kernel(fleet, sandbox, EVENT_REBOOTED, explain_reboot(sandbox), now);
    else if (sandbox->relocation && sandbox->relocation->stage == RELOCATION_LANDING)
        return;
    else if (ends_move && reported->carry == SANDBOX_REPORT__CARRY__CARRIED)
        notice_kernel(fleet, sandbox, had_no_vm ? EVENT_RESUMED : EVENT_CARRIED, ", with its processes", now);
    else if (ends_move && reported->carry == SANDBOX_REPORT__CARRY__NOT_PAUSED)
        notice_add(fleet, sandbox, EVENT_PAUSE_FAILED, reported->move_error, now);
    else if (ends_move && reported->drain_ends_usec > 0)
        notice_add(fleet, sandbox, EVENT_DRAIN_CANCELLED, "it goes on as it was", now);
}
