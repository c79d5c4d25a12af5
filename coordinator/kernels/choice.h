/* Which kernel a sandbox boots.
 *
 * Its channel or a rollout offers one. A sandbox that was last moved to a newer kernel keeps that instead, until an
 * operator takes it back: by a rollback, by a rollout that may reopen CVEs, or by revoking it. */
#pragma once

#include "coordinator/model/fleet.h"

/* `offered`, or the newer kernel that the sandbox keeps. That may be one which the coordinator lost in a restore. */
const char *sandbox_choose_kernel(const Fleet *fleet, const Sandbox *sandbox, const char *offered);

/* The same for a boot outside a rollout, where `channel` makes the offer. Fails if the result may not boot. */
int sandbox_choose_boot_kernel(const Fleet *fleet, const Sandbox *sandbox, const Channel *channel, const char **ret,
                               Error *error);
