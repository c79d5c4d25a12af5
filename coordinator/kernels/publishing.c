#include "coordinator/kernels/publishing.h"

#include "coordinator/kernels/channels.h"
#include "coordinator/kernels/kernels.h"
#include "lib/base/text.h"

static Kernel *make_kernel(const Bundle *bundle, usec_t now) {
    const Manifest *manifest = &bundle->manifest;
    Kernel *kernel = record_new(RECORD_KERNEL);

    string_replace(&kernel->digest, bundle->digest.hex);
    string_replace(&kernel->version, FORMAT_VERSION(manifest->version));
    string_replace(&kernel->release, manifest->release);
    string_replace(&kernel->source_version, FORMAT_VERSION(manifest->source_version));
    kernel->source_released_usec = manifest->source_released_usec;
    kernel->built_usec = manifest->built_usec;
    kernel->published_usec = now;
    return kernel;
}

int kernel_publish(Fleet *fleet, const Caller *caller, const Bundle *bundle, const char *channel_name, Kernel **ret,
                   Error *error) {
    Channel *channel = map_get(&fleet->channels, text_or(channel_name, DEFAULT_CHANNEL));
    Kernel *kernel = map_get(&fleet->kernels, bundle->digest.hex);
    bool is_new = !kernel;
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    if (is_new)
        kernel = make_kernel(bundle, fleet_now(fleet).realtime);
    string_replace(&kernel->signer, bundle->signer.hex);
    fleet_add(fleet, RECORD_KERNEL, kernel);

    if (channel && isempty(channel->kernel) && !channel->rollout && kernel_is_usable(fleet, kernel->digest))
        channel_set_kernel(fleet, channel, kernel->digest);
    caller_audit(fleet, caller, kernel->digest);

    *ret = kernel;
    return is_new;
}
