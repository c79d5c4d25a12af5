#include "coordinator/fleet/channels.h"

#include "common/digest.h"
#include "common/text.h"

#define DIGEST_PREFIX_MIN 6

int kernel_find(const Fleet *fleet, const char *reference, Kernel **ret, Error *error) {
    Kernel *found = NULL;

    MAP_FOREACH(Kernel, kernel, &fleet->kernels) {
        if (!streq(kernel->version, reference) && !streq(kernel->release, reference) &&
            !(strlen(reference) >= DIGEST_PREFIX_MIN && startswith(kernel->digest, reference)))
            continue;

        if (found)
            return error_set(error, -EINVAL,
                             "%s could be kernel " DIGEST_SHORT " or " DIGEST_SHORT "; name one by its digest",
                             reference, found->digest, kernel->digest);
        found = kernel;
    }
    if (!found)
        return error_set(error, -ENOENT, "no kernel %.80s has been published; see `refit kernel list`", reference);

    *ret = found;
    return 0;
}

int channel_find(const Fleet *fleet, const char *name, Channel **ret, Error *error) {
    Channel *channel = map_get(&fleet->channels, name ?: DEFAULT_CHANNEL);

    if (!channel)
        return error_set(error, -ENOENT, "there is no channel %.80s; see `refit channel list`",
                         name ?: DEFAULT_CHANNEL);

    *ret = channel;
    return 0;
}

int channel_create(Fleet *fleet, const char *name, const char *kernel, Channel **ret, Error *error) {
    Channel *channel;

    if (map_get(&fleet->channels, name))
        return error_set(error, -EEXIST, "there is a channel named %s already", name);
    if (fleet->channels.count >= CHANNELS_MAX)
        return error_set(error, -EBUSY, "there are %d channels, which is the limit", CHANNELS_MAX);

    *ret = channel = record_new(RECORD_CHANNEL);
    string_replace(&channel->name, name);
    string_replace(&channel->kernel, kernel);
    fleet_add(fleet, RECORD_CHANNEL, channel);
    return 0;
}

int channel_remove(Fleet *fleet, Channel *channel, Error *error) {
    if (streq(channel->name, DEFAULT_CHANNEL))
        return error_set(error, -EBUSY, "the default channel cannot be removed");
    if (channel->rollout)
        return error_set(error, -EBUSY, "rollout %" PRIu64 " is under way on channel %s", channel->rollout->id,
                         channel->name);

    MAP_FOREACH(const Sandbox, sandbox, &fleet->sandboxes)
        if (streq(sandbox->channel, channel->name))
            return error_set(error, -EBUSY, "sandbox %s still follows channel %s", sandbox->name, channel->name);

    fleet_delete(fleet, RECORD_CHANNEL, channel);
    return 0;
}

const char *channel_boot_kernel(const Channel *channel) {
    return channel->rollout && channel->rollout->wave > 0 ? channel->rollout->to_kernel : channel->kernel;
}

Vector channels_kernels_to_stage(const Fleet *fleet) {
    Vector digests = {0};

    MAP_FOREACH(const Channel, channel, &fleet->channels) {
        if (!isempty(channel->kernel) && !strings_contain(&digests, channel->kernel))
            vector_push(&digests, channel->kernel);
        if (channel->rollout && !strings_contain(&digests, channel->rollout->to_kernel))
            vector_push(&digests, channel->rollout->to_kernel);
    }

    strings_sort(&digests);
    return digests;
}
