/* A rollout's gates: what counts against a kernel. That is a move that fails, a VM that dies, or a probe that passed
 * before and fails now. */
#pragma once

#include "coordinator/model/fleet.h"

typedef struct Failure {
    const char *what; /* NULL for none */
    const char *detail;
    bool is_nodes_fault; /* so it is not held against the sandbox's owner */
} Failure;

/* Whether its probe passed before the move, and has not since. */
bool gate_awaits_probe(const Sandbox *sandbox);

/* Whether a rollout saved its processes, and they did not come back. */
bool gate_finds_processes_lost(const Sandbox *sandbox);

/* What the sandbox's last report shows. */
Failure gate_find_failure(const Sandbox *sandbox);

/* Counts it against the rollout that last moved the sandbox. False if that no longer goes forward, or has counted the
 * sandbox already. */
bool gate_count_failure(Fleet *fleet, const Sandbox *sandbox, const Failure *failure);

/* For one that the rollout has not moved. Anyone can make many and crash them, so these count once for each owner. */
void gate_check_newcomer(Fleet *fleet, Rollout *rollout, const Sandbox *sandbox);

/* Whether one owner's failures alone are past the budget. That owner's other sandboxes then stay where they are, while
 * those of other owners show whether the kernel is at fault. */
bool gate_spares_worst_owner(const Rollout *rollout);
