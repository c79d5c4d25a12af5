/* What a sandbox has spent through the broker. Only fleet/spend.c writes it. */
#pragma once

#include "lib/secret/cost.h"

typedef struct SandboxSpend {
    Cost total;
    bool is_estimate;
} SandboxSpend;
