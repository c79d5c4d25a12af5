/* Which node gets a new sandbox: of those that can take it, the one left with the largest share of its
 * scarcer resource. That spreads sandboxes out, and leaves the most room for swaps. */
#pragma once

#include "coordinator/model/fleet.h"

typedef struct Needs {
    MachineSettings machine;
    const char *kernel;
    const char *node;   /* NULL for any */
    const Node *source; /* for a sandbox that is to move: where it is; else NULL */
    uint64_t image_mib;
    Claim *tenant_budget; /* may be NULL */
    bool hides_nodes;     /* from whoever reads the error */
} Needs;

/* -EBUSY, naming what is short, if no node can. */
int placement_choose(const Fleet *fleet, const Needs *needs, Clock now, Node **ret, Error *error);

/* Whether a stopped sandbox's node has the CPUs and the memory for it again. Fails with -EDQUOT. */
int placement_check_start(const Sandbox *sandbox, Error *error);

/* For a sandbox that is not in the fleet yet. */
void sandbox_place(Sandbox *sandbox, const Node *node);

/* For one whose disk that node now has. It is saved. */
void sandbox_place_anew(Fleet *fleet, Sandbox *sandbox, const Node *node);
