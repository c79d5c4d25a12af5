/* Published kernels, and the channels that follow them. */
#pragma once

#include "coordinator/fleet/fleet.h"

#define CHANNELS_MAX 100

/* By its digest, at least six digits of that, or a version that only one kernel has. */
int kernel_find(const Fleet *fleet, const char *reference, Kernel **ret, Error *error);

/* False for "", and for one that is revoked. */
bool kernel_is_usable(const Fleet *fleet, const char *digest);

/* By version, and within one version by the time of the build. A kernel that the coordinator lacks was
 * published after the backup that it came from, and counts as the newest. */
bool kernel_is_older(const Fleet *fleet, const char *digest, const char *other_digest);

/* `signature` has been checked. Revoking it again replaces the signature, and keeps the rest. */
int kernel_revoke(Fleet *fleet, const Kernel *kernel, const char *signature, const char *reason, const char *author,
                  usec_t now, Error *error);

/* NULL names the default. */
int channel_find(const Fleet *fleet, const char *name, Channel **ret, Error *error);

/* `kernel` is a digest, or "". */
int channel_create(Fleet *fleet, const char *name, const char *kernel, Channel **ret, Error *error);
int channel_remove(Fleet *fleet, Channel *channel, Error *error);

/* What a sandbox that starts now boots: the current kernel, or the target once the canary has passed. */
const char *channel_boot_kernel(const Channel *channel);

/* Fails unless that is usable, and as new as any that the channel is known to have had. */
int channel_check_kernel(const Fleet *fleet, const Channel *channel, Error *error);

/* What every node holds ready, in order. The strings are borrowed. */
Vector channels_kernels_to_stage(const Fleet *fleet);
