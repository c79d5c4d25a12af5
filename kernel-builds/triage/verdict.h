/* One CVE on one kernel: a pure function. A wrong dismissal is the worst fault, so doubt is always `review`. */
#pragma once

#include "kernel-builds/triage/knowledge.h"
#include "kernel-builds/triage/subject.h"

/* In the order of the funnel. */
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

typedef struct Judgement {
    Verdict verdict;
    char *reason;           /* the evidence, for a person to check */
    KernelVersion fixed_in; /* the release with the fix on this kernel's branch, if there is one */
} Judgement;

Judgement judge(const Cve *cve, const Subject *subject);

/* One judgement for each of a knowledge's CVEs, in its order. */
typedef struct Judgements {
    Judgement *items;
    size_t count;
    KernelVersion version;
    Digest digest;
    bool has_files;
} Judgements;

Judgements judge_all(const Knowledge *knowledge, const Subject *subject);
void judgements_done(Judgements *judgements);
