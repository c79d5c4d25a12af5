#include "coordinator/fleet/sandboxes.h"

#include "coordinator/fleet/orders.h"
#include "coordinator/fleet/settings.h"
#include "coordinator/journal/audit.h"
#include "coordinator/kernels/choice.h"

static int refuse_unknown(const char *name, Error *error) {
    return error_set(error, -ENOENT, "there is no sandbox %.80s; see `refit sandbox list`", name);
}

int sandbox_find(const Fleet *fleet, const Caller *caller, const char *name, Sandbox **ret, Error *error) {
    Sandbox *sandbox = map_get(&fleet->sandboxes_by_name, name);

    if (!sandbox || !caller_sees(caller, sandbox_owner(sandbox)))
        return refuse_unknown(name, error);

    *ret = sandbox;
    return 0;
}

static int check_caller(const Caller *caller, const Sandbox *sandbox, Error *error) {
    if (!caller_sees(caller, sandbox_owner(sandbox)))
        return refuse_unknown(sandbox->name, error);
    return caller_check(caller, MAY_RUN, error);
}

static int check_not_quarantined(const Sandbox *sandbox, Error *error) {
    if (sandbox_in_quarantine(sandbox))
        return error_set(error, -EBUSY,
                         "sandbox %s is in quarantine for incident %" PRIu32 "; see `refit incident release`",
                         sandbox->name, sandbox_incident(sandbox));
    return 0;
}

int sandbox_check_change(const Caller *caller, const Sandbox *sandbox, Error *error) {
    int r;

    r = check_caller(caller, sandbox, error);
    if (r < 0)
        return r;

    if (sandbox->order.goal == SANDBOX_SPEC__GOAL__REMOVED)
        return error_set(error, -EBUSY, "sandbox %s is being removed", sandbox->name);
    if (sandbox_is_unconfirmed(sandbox))
        return error_set(error, -EBUSY, "sandbox %s is from a backup, and node %s has not said yet what became of it",
                         sandbox->name, sandbox->placement.node_name);
    return check_not_quarantined(sandbox, error);
}

static int save_and_audit(Fleet *fleet, const Caller *caller, Sandbox *sandbox) {
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
    caller_audit(fleet, caller, sandbox->name);
    return 0;
}

int sandbox_reboot(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error) {
    const Channel *channel = map_get(&fleet->channels, sandbox_channel(sandbox));
    const char *kernel;
    int r;

    r = sandbox_check_change(caller, sandbox, error);
    if (r < 0)
        return r;

    r = sandbox_choose_boot_kernel(fleet, sandbox, channel, &kernel, error);
    if (r < 0)
        return r;

    if (sandbox->placement.node->service == NODE_DRAINED)
        return error_set(error, -EBUSY,
                         "the disk of sandbox %s is on node %s, which is drained; see `refit node uncordon`",
                         sandbox->name, sandbox->placement.node_name);

    order_reboot(sandbox, kernel);
    return save_and_audit(fleet, caller, sandbox);
}

int sandbox_start(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error) {
    int r;

    if (sandbox->order.goal != SANDBOX_SPEC__GOAL__RUNNING || sandbox_state(sandbox) == SANDBOX_REPORT__STATE__FAILED)
        return sandbox_reboot(fleet, caller, sandbox, error);

    r = check_caller(caller, sandbox, error);
    if (r < 0)
        return r;

    caller_audit(fleet, caller, sandbox->name);
    return 0;
}

int sandbox_stop(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error) {
    int r;

    r = sandbox_check_change(caller, sandbox, error);
    if (r < 0)
        return r;

    order_stop(sandbox);
    return save_and_audit(fleet, caller, sandbox);
}

int sandbox_remove(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error) {
    int r;

    r = check_caller(caller, sandbox, error);
    if (r < 0)
        return r;

    r = check_not_quarantined(sandbox, error);
    if (r < 0)
        return r;

    order_removal(sandbox);
    return save_and_audit(fleet, caller, sandbox);
}

int sandbox_hold(Fleet *fleet, const Caller *caller, Sandbox *sandbox, usec_t duration, Error *error) {
    int r;

    r = check_caller(caller, sandbox, error);
    if (r < 0)
        return r;

    sandbox_set_hold(fleet, sandbox, duration, fleet_now(fleet).realtime);
    return save_and_audit(fleet, caller, sandbox);
}

int sandbox_check_task(const Fleet *fleet, const Caller *caller, const Sandbox *sandbox, Error *error) {
    int r;

    r = check_caller(caller, sandbox, error);
    if (r < 0)
        return r;

    if (sandbox->order.goal == SANDBOX_SPEC__GOAL__REMOVED)
        return error_set(error, -EBUSY, "sandbox %s is being removed%s", sandbox->name,
                         sandbox_has_expired(sandbox, fleet_now(fleet).realtime) ? ", because its time to live is over"
                                                                                 : "");
    if (sandbox_state(sandbox) == SANDBOX_REPORT__STATE__FAILED)
        return error_set(error, -EBUSY, "sandbox %s has failed: %s", sandbox->name, sandbox->reported.detail);

    r = check_not_quarantined(sandbox, error);
    if (r < 0)
        return r;

    if (sandbox->order.is_parked)
        return error_set(error, -EBUSY, "sandbox %s is not running while node %s is drained; see `refit node uncordon`",
                         sandbox->name, sandbox->placement.node_name);
    if (sandbox->order.goal != SANDBOX_SPEC__GOAL__RUNNING)
        return error_set(error, -EBUSY, "sandbox %s is not running; see `refit sandbox start`", sandbox->name);
    return 0;
}

void sandboxes_expire(Fleet *fleet, usec_t now) {
    Caller timer = caller_system(ACTOR_REFIT);
    usec_t next = UINT64_MAX;

    if (now < fleet->next_expiry_usec)
        return;

    timer.action = "expire";
    timer.detail = "its time to live is over";
    MAP_FOREACH(Sandbox, sandbox, &fleet->sandboxes) {
        if (sandbox->settings.held_until_usec > now)
            next = MIN(next, sandbox->settings.held_until_usec);
        else if (sandbox->settings.held_until_usec > 0) {
            sandbox_set_hold(fleet, sandbox, 0, now);
            fleet_save(fleet, RECORD_SANDBOX, sandbox);
        }

        if (sandbox->settings.expires_usec > now)
            next = MIN(next, sandbox->settings.expires_usec);
        else if (sandbox->settings.expires_usec > 0 && sandbox->order.goal != SANDBOX_SPEC__GOAL__REMOVED)
            sandbox_remove(fleet, &timer, sandbox, NULL);
    }

    /* However many are due, the whole fleet is looked through at most once a second. */
    fleet->next_expiry_usec = MAX(next, now + USEC_PER_SEC);
}
