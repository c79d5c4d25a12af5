/* What counts against a kernel: a move that fails, a VM that dies, a probe that passed before and fails now. */
#pragma once

#include "coordinator/fleet/fleet.h"

/* Whether its probe passed before the move, and has not since. */
bool gate_awaits_probe(const Sandbox *sandbox);

/* Against the rollout that last moved it, if that is still going forward. A sandbox counts at most once. */
void gate_blame(Fleet *fleet, Sandbox *sandbox, const char *what, const char *detail);

/* The same where its node fell silent, which is not held against its owner. */
void gate_blame_node(Fleet *fleet, Sandbox *sandbox);

/* Blames the sandbox if its last report calls for that. */
void gate_check(Fleet *fleet, Sandbox *sandbox);

/* For one that the rollout has not moved. Anyone can make many and crash them, so these count once for each owner. */
void gate_check_newcomer(Fleet *fleet, Rollout *rollout, const Sandbox *sandbox);

/* Whether one owner's failures alone are past the budget. That owner's other sandboxes then stay where they are, while
 * those of other owners show whether the kernel is at fault. */
bool gate_spares_worst_owner(const Rollout *rollout);
