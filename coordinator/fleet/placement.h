/* Which node gets a new sandbox: of those that can take it, the one left with the largest share of its
 * scarcer resource. That spreads sandboxes out, and leaves the most room for swaps. */
#pragma once

#include "coordinator/model/fleet.h"

typedef struct Needs {
    MachineSettings machine;
    const char *kernel;
    const char *node; /* NULL for any */
} Needs;

/* -EBUSY, naming what is short, if no node can. */
int placement_choose(const Fleet *fleet, const Needs *needs, Clock now, Node **ret, Error *error);

/* For a sandbox that is not in the fleet yet. */
void sandbox_place(Sandbox *sandbox, const Node *node);
