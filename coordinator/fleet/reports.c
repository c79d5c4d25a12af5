#include "coordinator/fleet/reports.h"

#include "coordinator/fleet/detection.h"
#include "coordinator/fleet/notices.h"
#include "coordinator/fleet/orders.h"
#include "coordinator/fleet/past-kernels.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/fleet/spend.h"
#include "coordinator/journal/audit.h"
#include "lib/base/shared-text.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

int sandbox_check_report(const Fleet *fleet, const SandboxReport *report, Error *error) {
    bool is_up = report->state == SANDBOX_REPORT__STATE__RUNNING || report->state == SANDBOX_REPORT__STATE__SWAPPING;

    if ((unsigned)report->state > SANDBOX_REPORT__STATE__PAUSED ||
        (unsigned)report->carry > SANDBOX_REPORT__CARRY__NOT_PAUSED || strlen(report->carry_detail) > LINK_TEXT_MAX ||
        (unsigned)report->health > HEALTH__NOT_ANSWERING || report->move > INT64_MAX ||
        report->drain_ends_usec > INT64_MAX || strlen(report->move_error) > LINK_TEXT_MAX ||
        strlen(report->detail) > LINK_TEXT_MAX || strlen(report->vmm) > LINK_VERSION_MAX ||
        strlen(report->foreign_owner) > ID_LENGTH || (!isempty(report->boot) && !id_is_valid(report->boot)) ||
        !digest_is_valid_or_empty(report->initramfs) || !digest_is_valid_or_empty(report->vmm_digest))
        return error_set(error, -EBADMSG, "its report on sandbox %s is out of bounds", report->id);

    if ((is_up || !isempty(report->kernel)) && !map_get(&fleet->kernels, report->kernel))
        return error_set(error, -EBADMSG, "it says that sandbox %s runs a kernel that was never published", report->id);
    return 0;
}

static void note_freezing(Fleet *fleet, const Sandbox *sandbox, usec_t now) {
    _cleanup_free_ char *subject = xasprintf("sandbox %s", sandbox->name),
                        *actor = xasprintf("(node %s)", sandbox->placement.node_name);

    audit_add(fleet,
              &(AuditEntry){
                  .actor = actor,
                  .action = "freeze",
                  .subject = subject,
                  .incident = sandbox_incident(sandbox),
              },
              now);
}

/* A pause that is refused, as during a move, is tried again when the sandbox next reports. */
static void pause_idle(Fleet *fleet, Sandbox *sandbox) {
    Caller timer = caller_system(ACTOR_REFIT);

    timer.action = "pause";
    timer.detail = "it is idle";
    if (sandbox->order.goal == SANDBOX_SPEC__GOAL__RUNNING && sandbox->settings.profile->idle_usec > 0 &&
        sandbox->settings.held_until_usec == 0)
        sandbox_pause(fleet, &timer, sandbox, NULL);
}

static void take_text(const char **target, const char *text) {
    _cleanup_free_ char *copy = streq(*target, text) ? NULL : xstrdup(text);

    if (copy)
        shared_text_replace(target, text_disarm(copy));
}

static void take_kernel(Sandbox *sandbox, const char *kernel, usec_t now) {
    bool is_new = !isempty(kernel) && !streq(kernel, sandbox->reported.kernel);
    _cleanup_free_ char *past = is_new ? past_kernels_extend(sandbox, kernel, now) : NULL;

    if (past)
        shared_text_replace(&sandbox->reported.past_kernels, past);
    shared_text_replace(&sandbox->reported.kernel, kernel);
}

static void set_hash(Sandbox *sandbox, uint64_t hash) {
    sandbox->placement.node->reports_digest ^= sandbox->reported.hash ^ hash;
    sandbox->reported.hash = hash;
}

void sandbox_take_report(Fleet *fleet, Sandbox *sandbox, const SandboxReport *report, usec_t now) {
    const SandboxReported before = sandbox->reported;
    bool is_frozen = report->state == SANDBOX_REPORT__STATE__FROZEN && sandbox_in_quarantine(sandbox);
    uint64_t hash = link_hash_message(report);

    detect_in_report(fleet, sandbox, report, now);
    if (report->state == SANDBOX_REPORT__STATE__REMOVED && sandbox->order.goal == SANDBOX_SPEC__GOAL__REMOVED) {
        sandbox_take_spend(fleet, sandbox, report);
        sandbox_close_spend(fleet, sandbox);
        notice_add(fleet, sandbox, EVENT_REMOVED, "its disk is deleted", now);
        fleet_delete(fleet, RECORD_SANDBOX, sandbox);
        return;
    }
    if (sandbox->reported.hash == hash)
        return;

    set_hash(sandbox, hash);
    if (is_frozen && sandbox->reported.state != report->state)
        note_freezing(fleet, sandbox, now);

    sandbox->reported.state = report->state;
    sandbox->reported.health = report->health;
    sandbox->reported.is_busy = report->busy;
    sandbox->reported.ended_move = report->move;
    sandbox->reported.drain_ends_usec = report->drain_ends_usec;
    sandbox->reported.carry = report->carry;
    sandbox->reported.transit = MIN(report->transit, INT64_MAX / 2);
    fleet->are_transits_settled &= report->transit == 0 || sandbox_is_relocating(sandbox);
    take_text(&sandbox->reported.carry_detail, report->carry_detail);
    take_text(&sandbox->reported.move_error, report->move_error);
    take_text(&sandbox->reported.detail, report->detail);
    take_text(&sandbox->reported.vmm, report->vmm);
    shared_text_replace(&sandbox->reported.vmm_digest, report->vmm_digest);
    STRING_COPY(sandbox->reported.boot, report->boot);
    take_kernel(sandbox, report->kernel, now);
    shared_text_replace(&sandbox->reported.initramfs, report->initramfs);
    sandbox_take_spend(fleet, sandbox, report);
    order_follow_report(sandbox, report);

    notice_changes(fleet, sandbox, &before, now);
    if (report->state == SANDBOX_REPORT__STATE__RUNNING)
        STRING_COPY(sandbox->reported.announced_boot, report->boot);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);

    if (report->is_idle)
        pause_idle(fleet, sandbox);
}

void sandbox_doubt_freezing(Fleet *fleet, Sandbox *sandbox) {
    if (sandbox->reported.state != SANDBOX_REPORT__STATE__FROZEN)
        return;

    sandbox->reported.state = SANDBOX_REPORT__STATE__STOPPING;
    set_hash(sandbox, 0);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}

void sandbox_await_report(Sandbox *sandbox) {
    set_hash(sandbox, 0);
}
