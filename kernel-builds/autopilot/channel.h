/* What autopilot asks the coordinator about the channel that it keeps patched. */
#pragma once

#include "lib/bundle/kernel-version.h"
#include "lib/client/api-client.h"

/* The upstream version of the kernel that the channel is moving to, or else has. Unset if it has no kernel. */
int channel_find_version(const ApiClient *api, const char *channel, KernelVersion *ret, Error *error);

/* The id of a rollout on the channel in which a build of this version turned out bad, or 0. It goes by the version and
 * not by a digest: autopilot may have lost its state, and another series of patches would give another digest. */
int channel_find_failed_rollout(const ApiClient *api, const char *channel, KernelVersion version, uint64_t *ret_id,
                                Error *error);

/* The channel's latest rollout, and its latest rollout to the kernel with this digest. Either may be NULL. */
int channel_find_rollouts(const ApiClient *api, const char *channel, const char *digest, json_t **ret_latest,
                          json_t **ret_to_kernel, Error *error);
