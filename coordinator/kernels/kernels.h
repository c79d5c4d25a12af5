/* Published kernels. */
#pragma once

#include "coordinator/access/caller.h"
#include "lib/bundle/minisign.h"

/* By its digest, at least six digits of that, or a version that only one kernel has. */
int kernel_find(const Fleet *fleet, const char *reference, Kernel **ret, Error *error);

/* False for "", and for one that is revoked. */
bool kernel_is_usable(const Fleet *fleet, const char *digest);

/* By version, and within one version by the time of the build. A kernel that the coordinator lacks was
 * published after the backup that it came from, and counts as the newest. */
bool kernel_is_older(const Fleet *fleet, const char *digest, const char *other_digest);

/* The rollout that found this kernel bad, unless a later one has done well with it. Or NULL. */
const Rollout *rollout_that_condemned(const Fleet *fleet, const char *kernel);

/* `trusted` is NULL to leave the signature to the nodes. Revoking it again replaces the signature, and keeps the rest.
 */
int kernel_revoke(Fleet *fleet, const Caller *caller, const Kernel *kernel, const Revocation *given,
                  const Keyring *trusted, Error *error);
