/* What a sandbox has spent through the broker. Only fleet/spend.c writes it. */
#pragma once

#include "lib/secret/cost.h"

typedef struct SandboxSpend {
    Cost total;
    bool is_estimate;

    /* Under its tenant's budget; see Claim in link.proto. */
    uint64_t claim; /* the id of the last that was answered */
    Cost granted;   /* what `total` may come to */
    Claim *offer;   /* that answer; not stored, and may be NULL */
} SandboxSpend;
