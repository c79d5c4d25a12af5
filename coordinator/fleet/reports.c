#include "coordinator/fleet/reports.h"

#include "coordinator/fleet/audit.h"
#include "coordinator/fleet/detection.h"
#include "coordinator/fleet/events.h"
#include "coordinator/fleet/sandboxes.h"
#include "lib/base/digest.h"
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
                        *actor = xasprintf("(node %s)", sandbox->node);

    audit_add(fleet, &(Deed){actor, "freeze", subject, NULL, sandbox->incident}, now);
}

static void announce_drain(Fleet *fleet, const Sandbox *sandbox, usec_t now) {
    const Node *node = sandbox->home;
    usec_t left = sandbox->drain_ends_usec - MIN(sandbox->drain_ends_usec, node->clock_usec);
    _cleanup_free_ char *purpose = sandbox_describe_order(fleet, sandbox);

    event_add(
        fleet,
        &(News){EVENT_DRAIN_STARTED, sandbox->name, purpose, sandbox->profile->owner, now + MIN(left, DRAIN_USEC_MAX)},
        now);
}

static void announce_reboot(Fleet *fleet, const Sandbox *sandbox, usec_t now) {
    const Kernel *kernel = map_get(&fleet->kernels, sandbox->kernel);
    _cleanup_free_ char *detail = xasprintf("it runs Linux %s (" DIGEST_SHORT ")", kernel->release, kernel->digest);

    event_add(fleet, &(News){EVENT_REBOOTED, sandbox->name, detail, sandbox->profile->owner}, now);
}

static void announce(Fleet *fleet, Sandbox *sandbox, const SandboxReport *report, bool ends_move, usec_t now) {
    if (TAKE_VALUE(sandbox->drain_ends_usec, report->drain_ends_usec) != report->drain_ends_usec &&
        report->drain_ends_usec > 0)
        announce_drain(fleet, sandbox, now);

    if (sandbox->state != SANDBOX_REPORT__STATE__RUNNING)
        return;

    if (!streq(sandbox->boot, sandbox->announced_boot) && !isempty(sandbox->announced_boot))
        announce_reboot(fleet, sandbox, now);
    else if (ends_move && report->drain_ends_usec > 0)
        event_add(fleet, &(News){EVENT_DRAIN_CANCELLED, sandbox->name, "it goes on as it was", sandbox->profile->owner},
                  now);
    STRING_COPY(sandbox->announced_boot, sandbox->boot);
}

static void take_text(const char **target, const char *text) {
    _cleanup_free_ char *copy = streq(*target, text) ? NULL : xstrdup(text);

    if (copy)
        shared_text_replace(target, text_disarm(copy));
}

void sandbox_take_report(Fleet *fleet, Sandbox *sandbox, const SandboxReport *report, usec_t now) {
    const unsigned at_rest =
        BIT(SANDBOX_REPORT__STATE__RUNNING) | BIT(SANDBOX_REPORT__STATE__STOPPED) | BIT(SANDBOX_REPORT__STATE__FAILED);
    bool ends_move = report->move != sandbox->ended_move && streq(report->boot, sandbox->announced_boot);
    bool is_frozen = report->state == SANDBOX_REPORT__STATE__FROZEN && sandbox->incident > 0;
    uint64_t hash = link_hash_message(report);

    detect_in_report(fleet, sandbox, report, now);
    if (report->state == SANDBOX_REPORT__STATE__REMOVED && sandbox->goal == SANDBOX_SPEC__GOAL__REMOVED) {
        fleet_delete(fleet, RECORD_SANDBOX, sandbox);
        return;
    }
    if (sandbox->report_hash == hash)
        return;

    sandbox->home->reports_digest ^= TAKE_VALUE(sandbox->report_hash, hash) ^ hash;
    if (is_frozen && sandbox->state != report->state)
        note_freezing(fleet, sandbox, now);

    sandbox->state = report->state;
    sandbox->health = report->health;
    sandbox->is_busy = report->busy;
    sandbox->ended_move = report->move;
    sandbox->spent = cost_from_message(report->spent);
    sandbox->spent_is_estimate = report->spent && report->spent->is_estimate;
    take_text(&sandbox->move_error, report->move_error);
    take_text(&sandbox->detail, report->detail);
    take_text(&sandbox->vmm, report->vmm);
    shared_text_replace(&sandbox->vmm_digest, report->vmm_digest);
    STRING_COPY(sandbox->boot, report->boot);
    shared_text_replace(&sandbox->kernel, report->kernel);
    shared_text_replace(&sandbox->initramfs, report->initramfs);
    if (report->state == SANDBOX_REPORT__STATE__RUNNING || (is_frozen && !isempty(report->kernel)))
        shared_text_replace(&sandbox->last_kernel, report->kernel);
    if (is_frozen || (report->move == sandbox->move && (BIT(report->state) & at_rest)))
        shared_text_replace(&sandbox->possible_kernels, "");

    announce(fleet, sandbox, report, ends_move, now);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}
