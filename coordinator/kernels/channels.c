#include "coordinator/kernels/channels.h"

#include "coordinator/kernels/kernels.h"
#include "lib/base/text.h"

int channel_find(const Fleet *fleet, const char *name, Channel **ret, Error *error) {
    Channel *channel = map_get(&fleet->channels, text_or(name, DEFAULT_CHANNEL));

    if (!channel)
        return error_set(error, -ENOENT, "there is no channel %.80s; see `refit channel list`",
                         text_or(name, DEFAULT_CHANNEL));

    *ret = channel;
    return 0;
}

int channel_create(Fleet *fleet, const Caller *caller, const char *name, const char *kernel, Channel **ret,
                   Error *error) {
    Channel *channel;
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    if (map_get(&fleet->channels, name))
        return error_set(error, -EEXIST, "there is a channel named %s already", name);
    if (fleet->channels.count >= CHANNELS_MAX)
        return error_set(error, -EBUSY, "there are %d channels, which is the limit", CHANNELS_MAX);
    if (map_get(&fleet->revocations, kernel))
        return error_set(error, -EBUSY, "kernel " DIGEST_SHORT " is revoked, and never boots again", kernel);

    *ret = channel = record_new(RECORD_CHANNEL);
    string_replace(&channel->name, name);
    string_replace(&channel->kernel, kernel);
    fleet_add(fleet, RECORD_CHANNEL, channel);
    caller_audit(fleet, caller, name);
    return 0;
}

int channel_remove(Fleet *fleet, const Caller *caller, Channel *channel, Error *error) {
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    if (streq(channel->name, DEFAULT_CHANNEL))
        return error_set(error, -EBUSY, "the default channel cannot be removed");
    if (channel->rollout)
        return error_set(error, -EBUSY, "rollout %" PRIu64 " is under way on channel %s", channel->rollout->id,
                         channel->name);

    MAP_FOREACH(const Sandbox, sandbox, &fleet->sandboxes)
        if (streq(sandbox_channel(sandbox), channel->name))
            return error_set(error, -EBUSY, "sandbox %s still follows channel %s", sandbox->name, channel->name);

    caller_audit(fleet, caller, channel->name);
    fleet_delete(fleet, RECORD_CHANNEL, channel);
    return 0;
}

void channel_set_kernel(Fleet *fleet, Channel *channel, const char *kernel) {
    if (streq(channel->kernel, kernel) && isempty(channel->newer_kernel))
        return;

    string_replace(&channel->kernel, kernel);
    string_replace(&channel->newer_kernel, "");
    fleet_save(fleet, RECORD_CHANNEL, channel);
}

void channel_hold(Fleet *fleet, Channel *channel, const char *newer_kernel) {
    string_replace(&channel->newer_kernel, newer_kernel);
    fleet_save(fleet, RECORD_CHANNEL, channel);
}

const char *channel_boot_kernel(const Channel *channel) {
    return channel->rollout && channel->rollout->wave > 0 ? rollout_target(channel->rollout) : channel->kernel;
}

int channel_check_kernel(const Fleet *fleet, const Channel *channel, Error *error) {
    const char *kernel = channel_boot_kernel(channel);

    if (isempty(kernel))
        return error_set(error, -EBUSY, "channel %s has no kernel yet; see `refit kernel publish`", channel->name);
    if (!kernel_is_usable(fleet, kernel))
        return error_set(error, -EBUSY,
                         "the kernel of channel %s is revoked; roll out another with `refit rollout start`",
                         channel->name);
    if (kernel_is_usable(fleet, channel->newer_kernel) && kernel_is_older(fleet, kernel, channel->newer_kernel))
        return error_set(error, -EBUSY,
                         "channel %s is from a backup, and its nodes have the newer kernel " DIGEST_SHORT
                         "; say which is right with `refit rollout start`",
                         channel->name, channel->newer_kernel);
    return 0;
}

static void add_usable(const Fleet *fleet, Vector *digests, const char *digest) {
    if (kernel_is_usable(fleet, digest) && !strings_contain(digests, digest))
        vector_push(digests, digest);
}

Vector channels_kernels_to_stage(const Fleet *fleet) {
    Vector digests = {0};

    MAP_FOREACH(const Channel, channel, &fleet->channels) {
        add_usable(fleet, &digests, channel->kernel);
        add_usable(fleet, &digests, channel->rollout ? rollout_target(channel->rollout) : "");
    }

    strings_sort(&digests);
    return digests;
}
