#include "coordinator/fleet/sandboxes.h"

#include "coordinator/fleet/orders.h"
#include "coordinator/fleet/placement.h"
#include "coordinator/fleet/quota.h"
#include "coordinator/fleet/settings.h"
#include "coordinator/journal/audit.h"
#include "coordinator/kernels/choice.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"

static int refuse_unknown(const char *name, Error *error) {
    return error_set(error, -ENOENT, "there is no sandbox %.130s; see `refit sandbox list`", name);
}

/* An operator may leave the tenant out, where only one has that name. */
static int find_among_tenants(const Fleet *fleet, const char *name, Sandbox **ret, Error *error) {
    Sandbox *found = NULL;

    MAP_FOREACH(const Tenant, tenant, &fleet->tenants) {
        Sandbox *sandbox = map_get(&tenant->sandboxes, name);

        if (sandbox && found)
            return error_set(error, -EBUSY, "several tenants have a sandbox named %s; say which, as in %s or %s", name,
                             found->name, sandbox->name);
        found = sandbox ? sandbox : found;
    }
    if (!found)
        return refuse_unknown(name, error);

    *ret = found;
    return 0;
}

int sandbox_find(const Fleet *fleet, const Caller *caller, const char *name, Sandbox **ret, Error *error) {
    const Tenant *tenant = caller_tenant(fleet, caller);
    Sandbox *matches[] = {
        map_get(&fleet->sandboxes, name),
        tenant ? map_get(&tenant->sandboxes, name) : NULL,
        sorted_map_get(&fleet->sandboxes_by_name, name),
    };

    ARRAY_FOREACH(match, matches, ELEMENTSOF(matches))
        if (*match && caller_sees(caller, sandbox_owner(*match))) {
            *ret = *match;
            return 0;
        }
    return caller->role == ROLE_RUNNER ? refuse_unknown(name, error) : find_among_tenants(fleet, name, ret, error);
}

int sandbox_check_caller(const Caller *caller, const Sandbox *sandbox, Error *error) {
    if (!caller_sees(caller, sandbox_owner(sandbox)))
        return refuse_unknown(sandbox->name, error);
    return caller_check(caller, MAY_RUN, error);
}

/* Nobody is sent to a command that they may not run. */
static const char *advise(const Caller *caller, const char *for_operators) {
    return caller_check(caller, MAY_OPERATE, NULL) < 0 ? "; ask the fleet's operator" : for_operators;
}

static int check_not_quarantined(const Caller *caller, const Sandbox *sandbox, Error *error) {
    if (sandbox_in_quarantine(sandbox))
        return error_set(error, -EBUSY, "sandbox %s is in quarantine for incident %" PRIu32 "%s", sandbox->name,
                         sandbox_incident(sandbox), advise(caller, "; see `refit incident release`"));
    return 0;
}

int sandbox_check_change(const Caller *caller, const Sandbox *sandbox, Error *error) {
    int r;

    r = sandbox_check_caller(caller, sandbox, error);
    if (r < 0)
        return r;

    if (sandbox->order.goal == SANDBOX_SPEC__GOAL__REMOVED)
        return error_set(error, -EBUSY, "sandbox %s is being removed", sandbox->name);
    if (sandbox_is_unconfirmed(sandbox))
        return error_set(error, -EBUSY, "sandbox %s is from a backup, and node %s has not said yet what became of it",
                         sandbox->name, sandbox->placement.node_name);
    return check_not_quarantined(caller, sandbox, error);
}

static int check_new_order(const Caller *caller, const Sandbox *sandbox, Error *error) {
    int r;

    r = sandbox_check_change(caller, sandbox, error);
    if (r < 0)
        return r;

    if (sandbox_is_in_transit(sandbox))
        return error_set(error, -EBUSY, "sandbox %s is being handed to another node; try again when it is there",
                         sandbox->name);
    return 0;
}

static int save_and_audit(Fleet *fleet, const Caller *caller, Sandbox *sandbox) {
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
    caller_audit(fleet, caller, sandbox->name);
    return 0;
}

static int check_room(const Fleet *fleet, const Sandbox *sandbox, Error *error) {
    int r;

    if (sandbox_takes_room(sandbox))
        return 0;

    r = quota_check_start(fleet, sandbox_tenant(sandbox), &sandbox->settings.profile->machine, error);
    if (r < 0)
        return r;

    return placement_check_start(sandbox, error);
}

static int boot(Fleet *fleet, const Caller *caller, Sandbox *sandbox, bool resumes, Error *error) {
    const Channel *channel = map_get(&fleet->channels, sandbox_channel(sandbox));
    const char *kernel;
    int r;

    r = check_new_order(caller, sandbox, error);
    if (r < 0)
        return r;

    /* It would be a copy of the original as that is now, which nobody has asked for. */
    if (!isempty(sandbox->settings.ancestors) && isempty(sandbox->reported.announced_boot) && !resumes)
        return error_set(error, -EBUSY, "sandbox %s is a fork that has never run; remove it, and fork again",
                         sandbox->name);

    r = sandbox_choose_boot_kernel(fleet, sandbox, channel, &kernel, error);
    if (r < 0)
        return r;

    if (sandbox->placement.node->service == NODE_DRAINED)
        return error_set(error, -EBUSY, "the disk of sandbox %s is on node %s, which is drained%s", sandbox->name,
                         sandbox->placement.node_name, advise(caller, "; see `refit node uncordon`"));

    r = check_room(fleet, sandbox, error);
    if (r < 0)
        return r;

    if (resumes)
        order_resume(sandbox, kernel);
    else
        order_reboot(sandbox, kernel, false);
    return save_and_audit(fleet, caller, sandbox);
}

int sandbox_reboot(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error) {
    return boot(fleet, caller, sandbox, false, error);
}

int sandbox_start(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error) {
    int r;

    if (sandbox->order.goal != SANDBOX_SPEC__GOAL__RUNNING || sandbox_state(sandbox) == SANDBOX_REPORT__STATE__FAILED)
        return boot(fleet, caller, sandbox, sandbox->order.goal == SANDBOX_SPEC__GOAL__PAUSED, error);

    r = sandbox_check_caller(caller, sandbox, error);
    if (r < 0)
        return r;

    caller_audit(fleet, caller, sandbox->name);
    return 0;
}

int sandbox_stop(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error) {
    int r;

    r = check_new_order(caller, sandbox, error);
    if (r < 0)
        return r;

    order_stop(sandbox);
    return save_and_audit(fleet, caller, sandbox);
}

static int check_pause(const Fleet *fleet, const Sandbox *sandbox, Error *error) {
    const Channel *channel = map_get(&fleet->channels, sandbox_channel(sandbox));

    if (sandbox_move_is_pending(sandbox))
        return error_set(error, -EBUSY, "sandbox %s is starting, or moving to another kernel; try again when it runs",
                         sandbox->name);
    if (sandbox_state(sandbox) != SANDBOX_REPORT__STATE__RUNNING)
        return error_set(error, -EBUSY, "sandbox %s is not running, so it has no processes to keep", sandbox->name);
    if (!node_can_save(sandbox->placement.node))
        return error_set(error, -EBUSY, "the agent of node %s is too old to pause a sandbox",
                         sandbox->placement.node_name);

    /* Or one failing pause after another could keep a rollout from it. */
    if (sandbox->reported.carry == SANDBOX_REPORT__CARRY__NOT_PAUSED && channel->rollout &&
        sandbox->progress.rollout != channel->rollout->id)
        return error_set(error, -EBUSY,
                         "the last pause of sandbox %s failed, so the rollout that is under way comes first",
                         sandbox->name);
    return 0;
}

int sandbox_pause(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error) {
    int r;

    r = check_new_order(caller, sandbox, error);
    if (r < 0)
        return r;

    if (sandbox->order.goal != SANDBOX_SPEC__GOAL__PAUSED) {
        r = check_pause(fleet, sandbox, error);
        if (r < 0)
            return r;

        order_pause(sandbox);
    }
    return save_and_audit(fleet, caller, sandbox);
}

int sandbox_resume(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error) {
    int r;

    r = sandbox_check_change(caller, sandbox, error);
    if (r < 0)
        return r;

    if (sandbox->order.goal == SANDBOX_SPEC__GOAL__STOPPED || sandbox_state(sandbox) == SANDBOX_REPORT__STATE__FAILED)
        return error_set(error, -EBUSY, "sandbox %s is not paused, and has no processes; see `refit sandbox start`",
                         sandbox->name);
    return sandbox_start(fleet, caller, sandbox, error);
}

int sandbox_wake(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error) {
    const Profile *profile = sandbox->settings.profile;
    usec_t now = fleet_now(fleet).realtime;
    Caller waker = *caller;
    int r;

    if (sandbox->order.goal != SANDBOX_SPEC__GOAL__PAUSED || !profile_wakes(profile) || sandbox_is_in_transit(sandbox))
        return 0;

    waker.action = "wake";
    r = boot(fleet, &waker, sandbox, true, error);
    if (r < 0 || profile->wake_usec == 0 || sandbox->settings.expires_usec > now + profile->wake_usec)
        return r;

    sandbox_set_lifetime(sandbox, profile->wake_usec, now);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
    return 0;
}

int sandbox_remove(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error) {
    int r;

    r = sandbox_check_caller(caller, sandbox, error);
    if (r < 0)
        return r;

    r = check_not_quarantined(caller, sandbox, error);
    if (r < 0)
        return r;

    order_removal(sandbox);
    return save_and_audit(fleet, caller, sandbox);
}

int sandbox_hold(Fleet *fleet, const Caller *caller, Sandbox *sandbox, usec_t duration, Error *error) {
    int r;

    r = sandbox_check_caller(caller, sandbox, error);
    if (r < 0)
        return r;

    sandbox_set_hold(sandbox, duration, fleet_now(fleet).realtime);
    return save_and_audit(fleet, caller, sandbox);
}

int sandbox_check_task(const Fleet *fleet, const Caller *caller, const Sandbox *sandbox, Error *error) {
    int r;

    r = sandbox_check_caller(caller, sandbox, error);
    if (r < 0)
        return r;

    if (sandbox->order.goal == SANDBOX_SPEC__GOAL__REMOVED)
        return error_set(error, -EBUSY, "sandbox %s is being removed%s", sandbox->name,
                         sandbox_has_expired(sandbox, fleet_now(fleet).realtime) ? ", because its time to live is over"
                                                                                 : "");
    if (sandbox_state(sandbox) == SANDBOX_REPORT__STATE__FAILED)
        return error_set(error, -EBUSY, "sandbox %s has failed: %s", sandbox->name, sandbox->reported.detail);

    r = check_not_quarantined(caller, sandbox, error);
    if (r < 0)
        return r;

    if (sandbox_rests_for_transit(sandbox) ||
        (sandbox_is_in_transit(sandbox) && profile_wakes(sandbox->settings.profile)))
        return 0;
    if (sandbox->order.is_parked)
        return error_set(error, -EBUSY, "sandbox %s is not running while node %s is drained%s", sandbox->name,
                         sandbox->placement.node_name, advise(caller, "; see `refit node uncordon`"));
    if (sandbox->order.goal == SANDBOX_SPEC__GOAL__PAUSED)
        return error_set(error, -EBUSY, "sandbox %s is paused; see `refit sandbox resume`", sandbox->name);
    if (sandbox->order.goal != SANDBOX_SPEC__GOAL__RUNNING)
        return error_set(error, -EBUSY, "sandbox %s is not running; see `refit sandbox start`", sandbox->name);
    return 0;
}
