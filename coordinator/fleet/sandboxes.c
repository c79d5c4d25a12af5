#include "coordinator/fleet/sandboxes.h"

#include "coordinator/fleet/audit.h"
#include "coordinator/fleet/channels.h"
#include "coordinator/fleet/kernel-choice.h"
#include "coordinator/fleet/placement.h"
#include "coordinator/fleet/policies.h"
#include "coordinator/fleet/profiles.h"
#include "lib/base/digest.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

static bool is_repeat(const Sandbox *sandbox, const SandboxRequest *request) {
    return streq(sandbox->profile->owner, request->owner) && streq(sandbox->profile->image, request->image) &&
           streq(sandbox->profile->channel, request->channel) && streq(sandbox->labels, request->labels) &&
           sandbox->profile->cpus == request->cpus && sandbox->profile->memory_mib == request->memory_mib &&
           sandbox->profile->disk_mib == request->disk_mib && streq(sandbox->workload, request->workload ?: "") &&
           streq(sandbox->profile->policy, request->policy ?: sandbox->profile->policy) &&
           streq(sandbox->profile->secrets, request->secrets ?: "") &&
           cost_equal(&sandbox->profile->budget, &request->budget) &&
           cost_equal(&sandbox->profile->task_budget, &request->task_budget);
}

static Sandbox *sandbox_new(const SandboxRequest *request, const Node *node, const Channel *channel, usec_t now) {
    Sandbox *sandbox = record_new(RECORD_SANDBOX);

    STRING_COPY(sandbox->id, id_random().hex);
    string_replace(&sandbox->name, request->name ?: sandbox->id);
    shared_text_replace(&sandbox->node, node->name);
    shared_text_replace(&sandbox->labels, request->labels);
    shared_text_replace(&sandbox->ordered_kernel, channel_boot_kernel(channel));
    shared_text_replace(&sandbox->possible_kernels, sandbox->ordered_kernel);
    shared_text_replace(&sandbox->workload, request->workload ?: "");

    sandbox->drill = request->drill;
    sandbox->created_usec = now;
    sandbox->goal = SANDBOX_SPEC__GOAL__RUNNING;
    sandbox->move = 1;
    return sandbox;
}

int sandbox_create(Fleet *fleet, const SandboxRequest *request, Clock now, Sandbox **ret, Error *error) {
    Sandbox *existing = request->name ? map_get(&fleet->sandboxes_by_name, request->name) : NULL;
    const Image *image = map_get(&fleet->images, request->image);
    StoredPolicy *policy = map_get(&fleet->policies, DEFAULT_POLICY);
    Channel *channel;
    Node *node;
    int r;

    if (existing && existing->goal == SANDBOX_SPEC__GOAL__REMOVED)
        return error_set(error, -EEXIST, "a sandbox named %s is still being removed", request->name);
    if (existing && !is_repeat(existing, request))
        return error_set(error, -EEXIST, "there is a different sandbox named %s already", request->name);
    if (existing) {
        *ret = existing;
        return 0;
    }

    r = channel_find(fleet, request->channel, &channel, error);
    if (r >= 0 && request->policy)
        r = policy_find(fleet, request->policy, &policy, error);
    if (r >= 0)
        r = channel_check_kernel(fleet, channel, error);
    if (r < 0)
        return r;
    if (!image)
        return error_set(error, -ENOENT, "there is no image %s; see `refit image import`", request->image);

    r = placement_choose(fleet,
                         &(Needs){request->cpus, request->memory_mib, channel_boot_kernel(channel), request->node}, now,
                         &node, error);
    if (r < 0)
        return r;

    *ret = sandbox_new(request, node, channel, now.realtime);
    sandbox_set_profile(fleet, *ret,
                        &(Profile){"", request->owner, channel->name, image->name, image->digest,
                                   policy ? policy->name : "", request->secrets ?: "", request->cpus,
                                   request->memory_mib, request->disk_mib, request->budget, request->task_budget});
    fleet_add(fleet, RECORD_SANDBOX, *ret);
    if (request->lifetime_usec > 0)
        sandbox_set_lifetime(fleet, *ret, request->lifetime_usec, now.realtime);
    return 1;
}

/* The kernel that it has stays possible, because a move that fails goes back to it. */
void sandbox_order_move(Fleet *fleet, Sandbox *sandbox, const Order *order) {
    _cleanup_free_ char *possible = xstrdup(sandbox->possible_kernels);

    list_add(&possible, sandbox->kernel);
    list_add(&possible, order->kernel);
    shared_text_replace(&sandbox->possible_kernels, possible);
    shared_text_replace(&sandbox->ordered_kernel, order->kernel);
    sandbox->goal = SANDBOX_SPEC__GOAL__RUNNING;
    sandbox->move++;
    sandbox->drain_usec = order->drain_usec;
    sandbox->needs_clearance = order->needs_clearance;
    sandbox->is_withdrawn = sandbox->is_parked = false;
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}

char *sandbox_describe_order(const Fleet *fleet, const Sandbox *sandbox) {
    const Kernel *kernel = map_get(&fleet->kernels, sandbox->ordered_kernel);

    if (sandbox->is_parked)
        return xasprintf("node %s is being drained", sandbox->node);
    if (sandbox->needs_clearance)
        return xasprintf("rollout %" PRIu32 " reboots it onto Linux %s", sandbox->rollout, kernel->release);
    return xasprintf("it was asked to reboot onto Linux %s", kernel->release);
}

/* Asking for a reboot buys no more time than a rollout that is moving it gave. */
static void order_reboot(Fleet *fleet, Sandbox *sandbox, const char *kernel) {
    sandbox_order_move(fleet, sandbox, &(Order){kernel, sandbox->has_slot ? sandbox->drain_usec : DEFAULT_DRAIN_USEC});
}

static int check_not_quarantined(const Sandbox *sandbox, Error *error) {
    if (sandbox->incident > 0)
        return error_set(error, -EBUSY,
                         "sandbox %s is in quarantine for incident %" PRIu32 "; see `refit incident release`",
                         sandbox->name, sandbox->incident);
    return 0;
}

int sandbox_check_changeable(const Sandbox *sandbox, Error *error) {
    if (sandbox->goal == SANDBOX_SPEC__GOAL__REMOVED)
        return error_set(error, -EBUSY, "sandbox %s is being removed", sandbox->name);
    if (sandbox_is_unconfirmed(sandbox))
        return error_set(error, -EBUSY, "sandbox %s is from a backup, and node %s has not said yet what became of it",
                         sandbox->name, sandbox->node);
    return check_not_quarantined(sandbox, error);
}

int sandbox_reboot(Fleet *fleet, Sandbox *sandbox, Error *error) {
    const Channel *channel = map_get(&fleet->channels, sandbox->profile->channel);
    const Node *node = sandbox->home;
    const char *kernel;
    int r;

    r = sandbox_check_changeable(sandbox, error);
    if (r < 0)
        return r;

    r = sandbox_choose_boot_kernel(fleet, sandbox, channel, &kernel, error);
    if (r < 0)
        return r;
    if (node->service == NODE_DRAINED)
        return error_set(error, -EBUSY,
                         "the disk of sandbox %s is on node %s, which is drained; see `refit node uncordon`",
                         sandbox->name, node->name);

    order_reboot(fleet, sandbox, kernel);
    return 0;
}

int sandbox_start(Fleet *fleet, Sandbox *sandbox, Error *error) {
    if (sandbox->goal == SANDBOX_SPEC__GOAL__RUNNING && sandbox_state(sandbox) != SANDBOX_REPORT__STATE__FAILED)
        return 0;
    return sandbox_reboot(fleet, sandbox, error);
}

int sandbox_stop(Fleet *fleet, Sandbox *sandbox, Error *error) {
    int r = sandbox_check_changeable(sandbox, error);

    if (r < 0)
        return r;

    sandbox->goal = SANDBOX_SPEC__GOAL__STOPPED;
    sandbox->is_parked = false;
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
    return 0;
}

int sandbox_remove(Fleet *fleet, Sandbox *sandbox, Error *error) {
    if (check_not_quarantined(sandbox, error) < 0)
        return -EBUSY;

    sandbox->goal = SANDBOX_SPEC__GOAL__REMOVED;
    sandbox->is_parked = false;
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
    return 0;
}

int sandbox_set_channel(Fleet *fleet, Sandbox *sandbox, const char *name, bool may_reopen, Error *error) {
    Profile profile = *sandbox->profile;
    const char *kernel;
    Channel *channel;
    int r = channel_find(fleet, name, &channel, error);

    if (r < 0 || streq(name, sandbox->profile->channel))
        return r;

    r = channel_check_kernel(fleet, channel, error);
    if (r < 0)
        return r;

    kernel = channel_boot_kernel(channel);
    if (!streq(sandbox_choose_kernel(fleet, sandbox, kernel), kernel)) {
        if (!may_reopen)
            return error_set(error, -EBUSY,
                             "channel %s has an older kernel than sandbox %s, so the change would undo fixes; "
                             "that needs --allow-reopen",
                             channel->name, sandbox->name);
        shared_text_replace(&sandbox->last_kernel, "");
    }

    profile.channel = channel->name;
    sandbox_set_profile(fleet, sandbox, &profile);
    if (sandbox->goal == SANDBOX_SPEC__GOAL__RUNNING && sandbox_state(sandbox) != SANDBOX_REPORT__STATE__FAILED &&
        (sandbox_move_is_pending(sandbox) || !streq(sandbox->kernel, kernel)))
        order_reboot(fleet, sandbox, kernel);
    else
        fleet_save(fleet, RECORD_SANDBOX, sandbox);
    return 0;
}

void sandbox_set_lifetime(Fleet *fleet, Sandbox *sandbox, usec_t lifetime, usec_t now) {
    sandbox->expires_usec = lifetime > 0 ? now + lifetime : 0;
    if (lifetime > 0)
        fleet->next_expiry_usec = MIN(fleet->next_expiry_usec, sandbox->expires_usec);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}

void sandbox_hold(Fleet *fleet, Sandbox *sandbox, usec_t duration, usec_t now) {
    sandbox->held_until_usec = duration > 0 ? now + duration : 0;
    if (duration > 0)
        fleet->next_expiry_usec = MIN(fleet->next_expiry_usec, sandbox->held_until_usec);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}

void sandboxes_expire(Fleet *fleet, usec_t now) {
    usec_t next = UINT64_MAX;

    if (now < fleet->next_expiry_usec)
        return;

    MAP_FOREACH(Sandbox, sandbox, &fleet->sandboxes) {
        if (sandbox->held_until_usec > now)
            next = MIN(next, sandbox->held_until_usec);
        else if (sandbox->held_until_usec > 0)
            sandbox_hold(fleet, sandbox, 0, now);

        if (sandbox->expires_usec > now)
            next = MIN(next, sandbox->expires_usec);
        else if (sandbox->expires_usec > 0 && sandbox->goal != SANDBOX_SPEC__GOAL__REMOVED &&
                 sandbox_remove(fleet, sandbox, NULL) >= 0)
            audit_add(fleet, &(Deed){ACTOR_REFIT, "expire", sandbox->name, "its time to live is over"}, now);
    }

    /* However many are due, the whole fleet is looked through at most once a second. */
    fleet->next_expiry_usec = MAX(next, now + USEC_PER_SEC);
}

bool sandbox_is_unconfirmed(const Sandbox *sandbox) {
    return sandbox->home->restored_usec > 0 && sandbox->incident == 0 && sandbox->goal != SANDBOX_SPEC__GOAL__REMOVED;
}

bool sandbox_move_is_pending(const Sandbox *sandbox) {
    return sandbox->goal == SANDBOX_SPEC__GOAL__RUNNING && sandbox->move != sandbox->ended_move;
}

bool sandbox_may_run(const Sandbox *sandbox, const char *kernel) {
    return streq(sandbox->kernel, kernel) || list_contains(sandbox->possible_kernels, kernel);
}

bool sandbox_has_newest_vmm(const Sandbox *sandbox, const Node *node) {
    return streq(sandbox->vmm_digest, node->vmm_digest) && streq(sandbox->initramfs, node->initramfs);
}

bool sandbox_has_expired(const Sandbox *sandbox, usec_t now) {
    return sandbox->expires_usec > 0 && sandbox->expires_usec <= now;
}

SandboxReport__State sandbox_state(const Sandbox *sandbox) {
    bool is_up = sandbox->state == SANDBOX_REPORT__STATE__RUNNING || sandbox->state == SANDBOX_REPORT__STATE__SWAPPING;

    if (sandbox->incident > 0)
        return sandbox->state == SANDBOX_REPORT__STATE__FROZEN ? sandbox->state : SANDBOX_REPORT__STATE__STOPPING;
    if (sandbox->goal != SANDBOX_SPEC__GOAL__RUNNING)
        return sandbox->state == SANDBOX_REPORT__STATE__STOPPED && sandbox->ended_move == sandbox->move
                   ? sandbox->state
                   : SANDBOX_REPORT__STATE__STOPPING;
    return sandbox_move_is_pending(sandbox) && !is_up ? SANDBOX_REPORT__STATE__STARTING : sandbox->state;
}

SandboxSpec sandbox_spec(const Sandbox *sandbox) {
    SandboxSpec spec = SANDBOX_SPEC__INIT;

    spec.id = (char *)sandbox->id;
    spec.name = sandbox->name;
    spec.goal = sandbox->goal;
    spec.image = (char *)sandbox->profile->image_digest;
    spec.kernel = (char *)sandbox->ordered_kernel;
    spec.move = sandbox->move;
    spec.drain_usec = sandbox->drain_usec;
    spec.cpus = sandbox->profile->cpus;
    spec.memory_mib = sandbox->profile->memory_mib;
    spec.disk_mib = sandbox->profile->disk_mib;
    spec.workload = (char *)sandbox->workload;
    spec.policy =
        sandbox->narrowed_policy ? sandbox->narrowed_policy->digest : (char *)sandbox->profile->policy_digest.hex;
    spec.needs_clearance = sandbox->needs_clearance;
    spec.withdrawn = sandbox->is_withdrawn;
    spec.held = sandbox->held_until_usec > 0;
    spec.stops_gently = sandbox->is_parked;
    spec.quarantined = sandbox->incident > 0;
    spec.allowance = sandbox->profile->allowance;
    return spec;
}
