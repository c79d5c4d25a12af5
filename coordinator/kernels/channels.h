/* A channel is a name for the kernel that a group of sandboxes follows. */
#pragma once

#include "coordinator/access/caller.h"

#define CHANNELS_MAX 100

/* NULL names the default. */
int channel_find(const Fleet *fleet, const char *name, Channel **ret, Error *error);

/* `kernel` is a digest, or "". */
int channel_create(Fleet *fleet, const Caller *caller, const char *name, const char *kernel, Channel **ret,
                   Error *error);
int channel_remove(Fleet *fleet, const Caller *caller, Channel *channel, Error *error);

/* This also ends the hold after a restore. */
void channel_set_kernel(Fleet *fleet, Channel *channel, const char *kernel);

/* After a restore: the channel boots nothing older than this kernel, until it is given one. */
void channel_hold(Fleet *fleet, Channel *channel, const char *newer_kernel);

/* What a sandbox that starts now boots: the current kernel, or the target once the canary has passed. */
const char *channel_boot_kernel(const Channel *channel);

/* Fails unless that is usable, and as new as any that the channel is known to have had. */
int channel_check_kernel(const Fleet *fleet, const Channel *channel, Error *error);

/* What every node holds ready, in order. The strings are borrowed. */
Vector channels_kernels_to_stage(const Fleet *fleet);
