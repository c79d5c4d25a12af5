/* Which node gets a new sandbox: of those that can take it, the one left with the largest share of its
 * scarcer resource. That spreads sandboxes out, and leaves the most room for swaps. */
#pragma once

#include "coordinator/fleet/fleet.h"

/* -EBUSY, naming what is short, if no node can. */
int placement_choose(const Fleet *fleet, uint64_t cpus, uint64_t memory_mib, const char *kernel, Clock now, Node **ret,
                     Error *error);
