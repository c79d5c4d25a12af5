/* How long a fleet takes to get off old host kernels and VMMs: from a release until no sandbox runs on an older one.
 *
 * A release becomes known when a node first has it, and is dated by its build. */
#pragma once

#include "coordinator/coverage/census.h"

#define HOST_RELEASES_MAX 1000

/* Every few seconds. */
void host_releases_review(const Census *census, usec_t now);
