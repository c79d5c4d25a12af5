/* Where a sandbox's disk is. Only fleet/placement.c writes it. */
#pragma once

#include "coordinator/model/node.h"

typedef struct SandboxPlacement {
    const char *node_name;

    Node *node; /* model/indexes.c looks this up when it indexes the sandbox */
} SandboxPlacement;
