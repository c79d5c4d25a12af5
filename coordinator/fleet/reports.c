#include "coordinator/fleet/reports.h"

#include "coordinator/fleet/detection.h"
#include "coordinator/fleet/orders.h"
#include "coordinator/fleet/spend.h"
#include "coordinator/journal/audit.h"
#include "coordinator/journal/events.h"
#include "lib/base/shared-text.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

int sandbox_check_report(const Fleet *fleet, const SandboxReport *report, Error *error) {
    bool is_up = report->state == SANDBOX_REPORT__STATE__RUNNING || report->state == SANDBOX_REPORT__STATE__SWAPPING;

    if ((unsigned)report->state > SANDBOX_REPORT__STATE__FROZEN || (unsigned)report->health > HEALTH__NOT_ANSWERING ||
        report->move > INT64_MAX || report->drain_ends_usec > INT64_MAX || strlen(report->move_error) > LINK_TEXT_MAX ||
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

static void announce_drain(Fleet *fleet, const Sandbox *sandbox, usec_t now) {
    const Node *node = sandbox->placement.node;
    usec_t left = sandbox->reported.drain_ends_usec - MIN(sandbox->reported.drain_ends_usec, node->clock_usec);
    _cleanup_free_ char *purpose = order_describe(fleet, sandbox);

    event_add(fleet,
              &(Event){
                  .kind = EVENT_DRAIN_STARTED,
                  .subject = sandbox->name,
                  .detail = purpose,
                  .owner = sandbox_owner(sandbox),
                  .deadline_usec = now + MIN(left, DRAIN_USEC_MAX),
              },
              now);
}

static void announce_reboot(Fleet *fleet, const Sandbox *sandbox, usec_t now) {
    const Kernel *kernel = map_get(&fleet->kernels, sandbox->reported.kernel);
    _cleanup_free_ char *detail = xasprintf("it runs Linux %s (" DIGEST_SHORT ")", kernel->release, kernel->digest);

    event_add(fleet,
              &(Event){
                  .kind = EVENT_REBOOTED,
                  .subject = sandbox->name,
                  .detail = detail,
                  .owner = sandbox_owner(sandbox),
              },
              now);
}

static void announce(Fleet *fleet, Sandbox *sandbox, const SandboxReport *report, bool ends_move, usec_t now) {
    if (TAKE_VALUE(sandbox->reported.drain_ends_usec, report->drain_ends_usec) != report->drain_ends_usec &&
        report->drain_ends_usec > 0)
        announce_drain(fleet, sandbox, now);

    if (sandbox->reported.state != SANDBOX_REPORT__STATE__RUNNING)
        return;

    if (!streq(sandbox->reported.boot, sandbox->reported.announced_boot) && !isempty(sandbox->reported.announced_boot))
        announce_reboot(fleet, sandbox, now);
    else if (ends_move && report->drain_ends_usec > 0)
        event_add(fleet,
                  &(Event){
                      .kind = EVENT_DRAIN_CANCELLED,
                      .subject = sandbox->name,
                      .detail = "it goes on as it was",
                      .owner = sandbox_owner(sandbox),
                  },
                  now);
    STRING_COPY(sandbox->reported.announced_boot, sandbox->reported.boot);
}

static void take_text(const char **target, const char *text) {
    _cleanup_free_ char *copy = streq(*target, text) ? NULL : xstrdup(text);

    if (copy)
        shared_text_replace(target, text_disarm(copy));
}

static void set_hash(Sandbox *sandbox, uint64_t hash) {
    sandbox->placement.node->reports_digest ^= sandbox->reported.hash ^ hash;
    sandbox->reported.hash = hash;
}

void sandbox_take_report(Fleet *fleet, Sandbox *sandbox, const SandboxReport *report, usec_t now) {
    bool ends_move =
        report->move != sandbox->reported.ended_move && streq(report->boot, sandbox->reported.announced_boot);
    bool is_frozen = report->state == SANDBOX_REPORT__STATE__FROZEN && sandbox_in_quarantine(sandbox);
    uint64_t hash = link_hash_message(report);

    detect_in_report(fleet, sandbox, report, now);
    if (report->state == SANDBOX_REPORT__STATE__REMOVED && sandbox->order.goal == SANDBOX_SPEC__GOAL__REMOVED) {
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
    take_text(&sandbox->reported.move_error, report->move_error);
    take_text(&sandbox->reported.detail, report->detail);
    take_text(&sandbox->reported.vmm, report->vmm);
    shared_text_replace(&sandbox->reported.vmm_digest, report->vmm_digest);
    STRING_COPY(sandbox->reported.boot, report->boot);
    shared_text_replace(&sandbox->reported.kernel, report->kernel);
    shared_text_replace(&sandbox->reported.initramfs, report->initramfs);
    sandbox_take_spend(sandbox, report->spent);
    order_follow_report(sandbox, report);

    announce(fleet, sandbox, report, ends_move, now);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}

void sandbox_doubt_freezing(Fleet *fleet, Sandbox *sandbox) {
    if (sandbox->reported.state != SANDBOX_REPORT__STATE__FROZEN)
        return;

    sandbox->reported.state = SANDBOX_REPORT__STATE__STOPPING;
    set_hash(sandbox, 0);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}
