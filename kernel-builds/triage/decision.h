/* A person's verdict and priority for a CVE. It holds for every kernel on which the evidence is the same as it was
 * then. */
#pragma once

#include "kernel-builds/triage/advisory.h"

/* In the order in which triage tries them. The last two leave a CVE open. */
typedef enum Verdict {
    VERDICT_REJECTED,
    VERDICT_NEVER_AFFECTED,
    VERDICT_FIXED,
    VERDICT_NOT_BUILT,
    VERDICT_AFFECTED,
    VERDICT_REVIEW,
    VERDICT_COUNT,
} Verdict;

extern const char *const verdict_names[VERDICT_COUNT + 1];

static inline bool verdict_is_open(Verdict verdict) {
    return verdict >= VERDICT_AFFECTED;
}

typedef struct Decision {
    char *id; /* "CVE/DIGEST", of the evidence */
    char *cve;
    Verdict basis; /* what Refit had said */
    Verdict verdict;
    Priority priority;
    char *reason, *author;
    char *token; /* the name of the one that recorded it */
    usec_t time_usec;
} Decision;

/* Takes NULL. */
void decision_free(Decision *decision);
