/* A sandbox's part in the last rollout that moved it. Only rollout/slots.c writes it. */
#pragma once

#include "lib/base/clock.h"
#include "proto/task.pb-c.h"

typedef struct SandboxProgress {
    const char *kernel_before;
    usec_t slot_drain_usec; /* the longest drain that its node may have been told of */
    uint32_t rollout;       /* its id, or 0 */
    uint32_t attempts;
    Health health_before;
    bool has_slot;
    bool is_blamed; /* it has counted as a failure */

    usec_t spared_until_usec;     /* the end of its time to live, when a rollout left it to expire; not stored */
    usec_t slot_usec, probe_usec; /* monotonic: since when it has moved, and awaited its probe */
} SandboxProgress;
