/* What a sandbox's owner asked for. Only fleet/settings.c writes it. */
#pragma once

#include "coordinator/model/profile.h"

typedef struct SandboxSettings {
    const char *profile_id;
    const char *labels;     /* a JSON object, with its keys in order */
    const char *metadata;   /* the same, or "" for none; no rule looks at it */
    const char *workload;   /* see lib/machine/workload.h */
    const char *ancestors;  /* see link.proto */
    usec_t expires_usec;    /* 0 for never */
    usec_t held_until_usec; /* 0 unless it is held */

    const Profile *profile; /* model/indexes.c looks this up when it indexes the sandbox */
} SandboxSettings;
