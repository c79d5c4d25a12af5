/* Entering a kernel whose bundle has been checked and stored. */
#pragma once

#include "coordinator/access/caller.h"
#include "lib/bundle/bundle.h"

/* 1 if it is new. Publishing it again replaces its signer, and keeps the rest. The channel takes it if it has none yet.
 */
int kernel_publish(Fleet *fleet, const Caller *caller, const Bundle *bundle, const char *channel_name, Kernel **ret,
                   Error *error);
