/* What a node knows and the coordinator does not, as after an older backup was restored. The node's word is taken for
 * what runs, so that nothing is destroyed or taken back to an older kernel. It is never taken for secrets. */
#pragma once

#include "coordinator/model/fleet.h"

/* Makes a record for a sandbox that the node has. Its kernel must have been published. */
int sandbox_adopt(Fleet *fleet, Node *node, const SandboxSpec *stray, usec_t now, Error *error);

/* Whether it has moved on to a kernel that must be published again before its report can be taken. */
bool sandbox_awaits_kernel(Fleet *fleet, const Sandbox *sandbox, const SandboxReport *report, usec_t now);
