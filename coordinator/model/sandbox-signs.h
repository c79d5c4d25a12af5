/* The signs of an intruder, or of trouble, that a sandbox has shown. Only fleet/detection.c writes it. */
#pragma once

#include "lib/base/clock.h"

typedef struct SandboxSigns {
    uint32_t foreign_tokens, decoy_uses, filter_kills;
    uint32_t oom_kills, budgets_spent;

    uint32_t denials; /* since `denials_usec` */
    usec_t denials_usec;
    uint32_t noted_incident; /* the last whose timeline names it as a suspect */
} SandboxSigns;
