/* What a sandbox's node last said about it. Only fleet/reports.c writes it. */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/digest.h"
#include "proto/link.pb-c.h"
#include "proto/task.pb-c.h"

typedef struct SandboxReported {
    const char *kernel, *vmm, *vmm_digest, *initramfs; /* "" while it is stopped */
    const char *move_error, *detail, *carry_detail;
    const char *past_kernels; /* see fleet/past-kernels.h */
    uint64_t ended_move, transit;
    usec_t drain_ends_usec; /* on its node's clock */
    uint64_t hash;          /* of the whole report */
    SandboxReport__State state;
    SandboxReport__Carry carry;
    Health health;
    char boot[ID_LENGTH + 1];
    char announced_boot[ID_LENGTH + 1]; /* the last one that its owner was told of */
    bool is_busy;
} SandboxReported;
