/* A sandbox's quarantine. Only incident/quarantine.c writes it. */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/digest.h"

typedef struct SandboxQuarantine {
    usec_t since_usec;
    uint32_t incident;
    bool resumes; /* it boots when it is released */

    Id collector; /* the last token that read its disk */
} SandboxQuarantine;
