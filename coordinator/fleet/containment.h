/* A sandbox that may be running a contained kernel gets only what its own policy and the containing ones all allow.
 * So containment can never open anything. coverage/deadlines.h decides which kernels those are. */
#pragma once

#include "coordinator/model/fleet.h"

/* No policy can have this name, and one that does not exist allows nothing. */
#define NO_ACCESS_POLICY "(none)"

/* For the fleet's observer, before the sandbox's node is told. */
void containment_note(Fleet *fleet, Change change, RecordKind kind, void *record);

/* NULL unless it is contained. */
const Kernel *sandbox_contained_kernel(const Fleet *fleet, const Sandbox *sandbox);

/* What its gateway enforces. NULL for no access. */
const StoredPolicy *sandbox_policy_in_force(const Fleet *fleet, const Sandbox *sandbox);
