#include "coordinator/fleet/amendment.h"

#include "coordinator/fleet/labels.h"
#include "coordinator/fleet/orders.h"
#include "coordinator/fleet/policies.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/fleet/settings.h"
#include "coordinator/kernels/channels.h"
#include "coordinator/kernels/choice.h"
#include "coordinator/secrets/grants.h"
#include "lib/base/text.h"
#include "lib/policy/narrowing.h"

static bool goes_back(const Fleet *fleet, const Sandbox *sandbox, const char *kernel) {
    return !streq(sandbox_choose_kernel(fleet, sandbox, kernel), kernel);
}

/* Leaves `ret` as it is if the channel does not change. */
static int check_channel(const Fleet *fleet, const Sandbox *sandbox, const SandboxAmendment *amendment, Channel **ret,
                         Error *error) {
    Channel *channel;
    int r;

    if (!amendment->channel || streq(amendment->channel, sandbox_channel(sandbox)))
        return 0;

    r = channel_find(fleet, amendment->channel, &channel, error);
    if (r < 0)
        return r;

    r = channel_check_kernel(fleet, channel, error);
    if (r < 0)
        return r;

    if (goes_back(fleet, sandbox, channel_boot_kernel(channel)) && !amendment->may_reopen)
        return error_set(error, -EBUSY,
                         "channel %s has an older kernel than sandbox %s, so the change would undo fixes; "
                         "that needs --allow-reopen",
                         channel->name, sandbox->name);

    *ret = channel;
    return 0;
}

static void order_kernel(const Fleet *fleet, Sandbox *sandbox, const char *kernel, bool carries) {
    bool runs =
        sandbox->order.goal == SANDBOX_SPEC__GOAL__RUNNING && sandbox_state(sandbox) != SANDBOX_REPORT__STATE__FAILED;

    if (goes_back(fleet, sandbox, kernel))
        order_set_last_kernel(sandbox, "");
    if (runs && (sandbox_move_is_pending(sandbox) || !streq(sandbox->reported.kernel, kernel)))
        order_reboot(sandbox, kernel, carries);
}

/* The settings that need no check. */
static void amend_profile(Profile *profile, const SandboxAmendment *amendment) {
    if (amendment->is_cold)
        profile->is_cold = *amendment->is_cold;
    if (amendment->idle_usec)
        profile->idle_usec = *amendment->idle_usec;
    if (amendment->wake_usec)
        profile->wake_usec = *amendment->wake_usec;
    if (amendment->expiry)
        profile->expiry = *amendment->expiry;
    if (amendment->ports)
        profile->ports = *amendment->ports;
    if (amendment->budget)
        profile->budget = *amendment->budget;
    if (amendment->task_budget)
        profile->task_budget = *amendment->task_budget;
}

int sandbox_amend(Fleet *fleet, const Caller *caller, Sandbox *sandbox, const SandboxAmendment *amendment,
                  Error *error) {
    _cleanup_free_ char *labels = NULL, *secrets = NULL, *network = NULL;
    Profile profile = *sandbox->settings.profile;
    StoredPolicy *policy = NULL;
    Channel *channel = NULL;
    int r;

    r = sandbox_check_change(caller, sandbox, error);
    if (r < 0)
        return r;

    r = labels_change(sandbox->settings.labels, amendment->labels, &amendment->removed_labels, &labels, error);
    if (r < 0)
        return r;

    r = grants_change(fleet, caller, profile.secrets, &amendment->secrets, &amendment->removed_secrets, &secrets,
                      error);
    if (r < 0)
        return r;

    if (amendment->network && narrowing_read(amendment->network, &network, error) < 0)
        return -EINVAL;
    if (amendment->policy && policy_find(fleet, caller, amendment->policy, &policy, error) < 0)
        return -ENOENT;

    r = check_channel(fleet, sandbox, amendment, &channel, error);
    if (r < 0)
        return r;

    amend_profile(&profile, amendment);
    if (channel) {
        order_kernel(fleet, sandbox, channel_boot_kernel(channel), !profile.is_cold);
        profile.channel = channel->name;
    }
    if (policy)
        profile.policy = policy->name;
    profile.network = text_or(network, profile.network);
    profile.secrets = secrets;

    sandbox_set_profile(fleet, sandbox, &profile);
    sandbox_set_labels(sandbox, labels);
    fleet_mark_sandbox(fleet, sandbox);
    if (amendment->lifetime_usec != LIFETIME_UNCHANGED)
        sandbox_set_lifetime(sandbox, amendment->lifetime_usec, fleet_now(fleet).realtime);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
    caller_audit(fleet, caller, sandbox->name);
    return 0;
}
