#include "coordinator/fleet/sandboxes.h"

#include "common/digest.h"
#include "common/text.h"
#include "coordinator/fleet/alarms.h"
#include "coordinator/fleet/channels.h"
#include "coordinator/fleet/placement.h"
#include "coordinator/fleet/policies.h"
#include "proto/link.h"

#define VMM_NAME_MAX 127

static bool is_repeat(const Sandbox *sandbox, const SandboxRequest *request) {
    return streq(sandbox->owner, request->owner) && streq(sandbox->image, request->image) &&
           streq(sandbox->channel, request->channel) && streq(sandbox->labels, request->labels) &&
           sandbox->cpus == request->cpus && sandbox->memory_mib == request->memory_mib &&
           sandbox->disk_mib == request->disk_mib && streq(sandbox->workload, request->workload ?: "") &&
           streq(sandbox->policy, request->policy ?: sandbox->policy) &&
           streq(sandbox->secrets, request->secrets ?: "") && cost_equal(&sandbox->budget, &request->budget) &&
           cost_equal(&sandbox->task_budget, &request->task_budget);
}

static Sandbox *sandbox_new(const SandboxRequest *request, const Node *node, const Image *image, const Channel *channel,
                            usec_t now) {
    Sandbox *sandbox = record_new(RECORD_SANDBOX);

    string_replace(&sandbox->id, id_random().hex);
    string_replace(&sandbox->name, request->name ?: sandbox->id);
    string_replace(&sandbox->owner, request->owner);
    string_replace(&sandbox->node, node->name);
    string_replace(&sandbox->channel, channel->name);
    string_replace(&sandbox->image, image->name);
    string_replace(&sandbox->image_digest, image->digest);
    string_replace(&sandbox->labels, request->labels);
    string_replace(&sandbox->ordered_kernel, channel_boot_kernel(channel));
    string_replace(&sandbox->workload, request->workload ?: "");
    string_replace(&sandbox->secrets, request->secrets ?: "");

    sandbox->budget = request->budget;
    sandbox->task_budget = request->task_budget;
    sandbox->cpus = request->cpus;
    sandbox->memory_mib = request->memory_mib;
    sandbox->disk_mib = request->disk_mib;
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
    if (r < 0)
        return r;
    if (isempty(channel->kernel))
        return error_set(error, -EBUSY, "channel %s has no kernel yet; see `refit kernel publish`", channel->name);
    if (!image)
        return error_set(error, -ENOENT, "there is no image %s; see `refit image import`", request->image);

    r = placement_choose(fleet, request->cpus, request->memory_mib, channel_boot_kernel(channel), now, &node, error);
    if (r < 0)
        return r;

    *ret = sandbox_new(request, node, image, channel, now.realtime);
    sandbox_use_policy(*ret, policy);
    fleet_add(fleet, RECORD_SANDBOX, *ret);
    if (request->lifetime_usec > 0)
        sandbox_set_lifetime(fleet, *ret, request->lifetime_usec, now.realtime);
    return 1;
}

void sandbox_order_move(Fleet *fleet, Sandbox *sandbox, const char *kernel, usec_t drain, uint64_t rollout) {
    string_replace(&sandbox->ordered_kernel, kernel);
    sandbox->goal = SANDBOX_SPEC__GOAL__RUNNING;
    sandbox->move++;
    sandbox->drain_usec = drain;
    sandbox->rollout = rollout;
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}

static int check_not_removed(const Sandbox *sandbox, Error *error) {
    if (sandbox->goal == SANDBOX_SPEC__GOAL__REMOVED)
        return error_set(error, -EBUSY, "sandbox %s is being removed", sandbox->name);
    return 0;
}

int sandbox_reboot(Fleet *fleet, Sandbox *sandbox, Error *error) {
    const Channel *channel = map_get(&fleet->channels, sandbox->channel);
    const Rollout *rollout = channel->rollout;
    int r = check_not_removed(sandbox, error);

    if (r < 0)
        return r;

    /* A canary stays one, or a reboot would take it back to the kernel that it has just left. */
    if (rollout && sandbox->rollout == rollout->id)
        sandbox_order_move(fleet, sandbox, rollout->to_kernel, DEFAULT_DRAIN_USEC, rollout->id);
    else
        sandbox_order_move(fleet, sandbox, channel_boot_kernel(channel), DEFAULT_DRAIN_USEC, 0);
    return 0;
}

int sandbox_start(Fleet *fleet, Sandbox *sandbox, Error *error) {
    if (sandbox->goal == SANDBOX_SPEC__GOAL__RUNNING && sandbox_state(sandbox) != SANDBOX_REPORT__STATE__FAILED)
        return 0;
    return sandbox_reboot(fleet, sandbox, error);
}

int sandbox_stop(Fleet *fleet, Sandbox *sandbox, Error *error) {
    int r = check_not_removed(sandbox, error);

    if (r < 0)
        return r;

    sandbox->goal = SANDBOX_SPEC__GOAL__STOPPED;
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
    return 0;
}

int sandbox_remove(Fleet *fleet, Sandbox *sandbox, Error *error) {
    sandbox->goal = SANDBOX_SPEC__GOAL__REMOVED;
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
    return 0;
}

int sandbox_set_channel(Fleet *fleet, Sandbox *sandbox, const char *name, Error *error) {
    Channel *channel;
    int r = channel_find(fleet, name, &channel, error);

    if (r < 0 || streq(name, sandbox->channel))
        return r;
    if (isempty(channel->kernel))
        return error_set(error, -EBUSY, "channel %s has no kernel yet; see `refit kernel publish`", channel->name);

    string_replace(&sandbox->channel, channel->name);
    sandbox->rollout = 0;
    if (sandbox->goal == SANDBOX_SPEC__GOAL__RUNNING && sandbox_state(sandbox) != SANDBOX_REPORT__STATE__FAILED &&
        !streq(sandbox_move_is_pending(sandbox) ? sandbox->ordered_kernel : sandbox->kernel,
               channel_boot_kernel(channel)))
        sandbox_order_move(fleet, sandbox, channel_boot_kernel(channel), DEFAULT_DRAIN_USEC, 0);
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

void sandboxes_expire(Fleet *fleet, usec_t now) {
    usec_t next = UINT64_MAX;

    if (now < fleet->next_expiry_usec)
        return;

    MAP_FOREACH(Sandbox, sandbox, &fleet->sandboxes)
        if (sandbox->expires_usec > now)
            next = MIN(next, sandbox->expires_usec);
        else if (sandbox->expires_usec > 0 && sandbox->goal != SANDBOX_SPEC__GOAL__REMOVED)
            sandbox_remove(fleet, sandbox, NULL);

    /* However many are due, the whole fleet is looked through at most once a second. */
    fleet->next_expiry_usec = MAX(next, now + USEC_PER_SEC);
}

bool sandbox_move_is_pending(const Sandbox *sandbox) {
    return sandbox->goal == SANDBOX_SPEC__GOAL__RUNNING && sandbox->move != sandbox->ended_move;
}

SandboxReport__State sandbox_state(const Sandbox *sandbox) {
    bool is_up = sandbox->state == SANDBOX_REPORT__STATE__RUNNING || sandbox->state == SANDBOX_REPORT__STATE__SWAPPING;

    if (sandbox->goal != SANDBOX_SPEC__GOAL__RUNNING)
        return sandbox->state == SANDBOX_REPORT__STATE__STOPPED ? sandbox->state : SANDBOX_REPORT__STATE__STOPPING;
    return sandbox_move_is_pending(sandbox) && !is_up ? SANDBOX_REPORT__STATE__STARTING : sandbox->state;
}

SandboxSpec sandbox_spec(const Sandbox *sandbox) {
    SandboxSpec spec = SANDBOX_SPEC__INIT;

    spec.id = sandbox->id;
    spec.name = sandbox->name;
    spec.goal = sandbox->goal;
    spec.image = sandbox->image_digest;
    spec.kernel = sandbox->ordered_kernel;
    spec.move = sandbox->move;
    spec.drain_usec = sandbox->drain_usec;
    spec.cpus = sandbox->cpus;
    spec.memory_mib = sandbox->memory_mib;
    spec.disk_mib = sandbox->disk_mib;
    spec.workload = sandbox->workload;
    spec.policy = sandbox->policy_digest;
    spec.allowance = sandbox->allowance;
    return spec;
}

int sandbox_check_report(const Fleet *fleet, const SandboxReport *report, Error *error) {
    bool is_up = report->state == SANDBOX_REPORT__STATE__RUNNING || report->state == SANDBOX_REPORT__STATE__SWAPPING;

    if ((unsigned)report->state > SANDBOX_REPORT__STATE__REMOVED || (unsigned)report->health > HEALTH__UNHEALTHY ||
        report->move > INT64_MAX || strlen(report->move_error) > LINK_TEXT_MAX ||
        strlen(report->detail) > LINK_TEXT_MAX || strlen(report->vmm) > VMM_NAME_MAX ||
        strlen(report->foreign_owner) > ID_LENGTH || (!isempty(report->boot) && !id_is_valid(report->boot)) ||
        (!isempty(report->initramfs) && !digest_is_valid(report->initramfs)))
        return error_set(error, -EBADMSG, "its report on sandbox %s is out of bounds", report->id);

    if ((is_up || !isempty(report->kernel)) && !map_get(&fleet->kernels, report->kernel))
        return error_set(error, -EBADMSG, "it says that sandbox %s runs a kernel that was never published", report->id);
    return 0;
}

static void replace_disarmed(char **target, const char *text) {
    string_replace(target, text);
    text_disarm(*target);
}

static void take_foreign_tokens(Fleet *fleet, Sandbox *sandbox, const SandboxReport *report, usec_t now) {
    uint64_t count = MIN(report->foreign_tokens, COST_MAX), before = TAKE_VALUE(sandbox->foreign_tokens, count);
    const Sandbox *owner = map_get(&fleet->sandboxes, report->foreign_owner);
    _cleanup_free_ char *detail = NULL;

    if (count <= before)
        return;

    detail = xasprintf("it used a token that names %s%s", owner ? "sandbox " : "a sandbox that is gone",
                       owner ? owner->name : "");
    alarm_raise(fleet, ALARM_FOREIGN_TOKEN, sandbox, count - before, detail, now);
}

void sandbox_take_report(Fleet *fleet, Sandbox *sandbox, const SandboxReport *report, usec_t now) {
    uint64_t hash = link_hash_message(report);

    take_foreign_tokens(fleet, sandbox, report, now);
    if (report->state == SANDBOX_REPORT__STATE__REMOVED && sandbox->goal == SANDBOX_SPEC__GOAL__REMOVED) {
        fleet_delete(fleet, RECORD_SANDBOX, sandbox);
        return;
    }
    if (TAKE_VALUE(sandbox->report_hash, hash) == hash)
        return;

    sandbox->state = report->state;
    sandbox->health = report->health;
    sandbox->ended_move = report->move;
    sandbox->spent = cost_from_message(report->spent);
    replace_disarmed(&sandbox->move_error, report->move_error);
    replace_disarmed(&sandbox->detail, report->detail);
    replace_disarmed(&sandbox->vmm, report->vmm);
    string_replace(&sandbox->boot, report->boot);
    string_replace(&sandbox->kernel, report->kernel);
    string_replace(&sandbox->initramfs, report->initramfs);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}
