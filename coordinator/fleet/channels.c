#include "coordinator/fleet/channels.h"

#include "coordinator/fleet/events.h"
#include "lib/base/digest.h"
#include "lib/base/text.h"
#include "lib/bundle/revocation.h"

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

bool kernel_is_usable(const Fleet *fleet, const char *digest) {
    return !isempty(digest) && !map_get(&fleet->revocations, digest);
}

bool kernel_is_older(const Fleet *fleet, const char *digest, const char *other_digest) {
    const Kernel *kernel = map_get(&fleet->kernels, digest), *other = map_get(&fleet->kernels, other_digest);
    KernelVersion version = {0}, other_version = {0};
    int order;

    if (!kernel || !other)
        return !other && !isempty(other_digest);

    kernel_version_parse(kernel->version, &version);
    kernel_version_parse(other->version, &other_version);
    order = kernel_version_compare(version, other_version);
    return order < 0 || (order == 0 && kernel->built_usec < other->built_usec);
}

int kernel_revoke(Fleet *fleet, const Kernel *kernel, const char *signature, const char *reason, const char *author,
                  usec_t now, Error *error) {
    _cleanup_free_ char *subject = xasprintf("kernel " DIGEST_SHORT, kernel->digest);
    _cleanup_free_ char *news =
        xasprintf("%s revoked Linux %s%s%s", author, kernel->release, isempty(reason) ? "" : ": ", reason);
    Revocation *revocation = map_get(&fleet->revocations, kernel->digest);

    if (revocation) {
        string_replace(&revocation->signature, signature);
        fleet_save(fleet, RECORD_REVOCATION, revocation);
        return 0;
    }
    if (fleet->revocations.count >= REVOCATIONS_MAX)
        return error_set(error, -EBUSY, "%d kernels are revoked, which is the limit", REVOCATIONS_MAX);

    revocation = new0(Revocation);
    *revocation =
        (Revocation){xstrdup(kernel->digest), xstrdup(signature), text_disarm(xstrdup(reason)), xstrdup(author), now};
    fleet_add(fleet, RECORD_REVOCATION, revocation);
    event_add(fleet, &(News){EVENT_KERNEL_REVOKED, subject, news}, now);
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
    if (map_get(&fleet->revocations, kernel))
        return error_set(error, -EBUSY, "kernel " DIGEST_SHORT " is revoked, and never boots again", kernel);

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
        if (streq(sandbox->profile->channel, channel->name))
            return error_set(error, -EBUSY, "sandbox %s still follows channel %s", sandbox->name, channel->name);

    fleet_delete(fleet, RECORD_CHANNEL, channel);
    return 0;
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
