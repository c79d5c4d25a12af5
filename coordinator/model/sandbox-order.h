/* What a sandbox's node has been told to do with it. Only fleet/orders.c writes it. */
#pragma once

#include "lib/base/clock.h"
#include "proto/link.pb-c.h"

typedef struct SandboxOrder {
    const char *kernel;
    const char *possible_kernels; /* all that it may be on until its node reports it at rest, with commas between */
    const char *last_kernel;      /* that it ran, which outlasts a stop; see kernels/choice.h */
    uint64_t move;                /* each new value asks for one boot of `kernel` */
    uint64_t relocation;          /* see SandboxSpec */
    usec_t drain_usec;
    SandboxSpec__Goal goal;
    bool needs_clearance, is_withdrawn, carries; /* of the move; see link.proto */
    bool is_parked;                              /* stopped or paused by its node's drain, and started again after it */
} SandboxOrder;
