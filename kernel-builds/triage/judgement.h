/* What was concluded about one CVE on one kernel. Each step of triage takes one of these, and may change it. */
#pragma once

#include "kernel-builds/triage/decision.h"
#include "kernel-builds/triage/priority.h"

/* How surely an open bug is in the build. */
typedef enum Certainty {
    CERTAINTY_LIKELY,    /* its files leave it open */
    CERTAINTY_CONFIRMED, /* a function that its fix or its title names became code */
    CERTAINTY_DOUBTFUL,  /* one sign says that it is absent */
    CERTAINTY_COUNT,
} Certainty;

/* What can be done about an open CVE, from the easiest. */
typedef enum Remedy {
    REMEDY_UPDATE, /* a newer release of this branch has the fix */
    REMEDY_BRANCH, /* only a newer maintained branch has it, or never had the bug */
    REMEDY_NONE,
    REMEDY_COUNT,
} Remedy;

extern const char *const certainty_names[CERTAINTY_COUNT + 1], *const remedy_names[REMEDY_COUNT + 1];

typedef struct Judgement {
    Verdict verdict;
    char *reason;           /* the evidence, for a person to check */
    KernelVersion fixed_in; /* the release with the fix on this kernel's branch, if there is one */
    Assessment assessment;
    Verdict by_files; /* the verdict before any diff or sign was looked at */

    /* For an open one. */
    Certainty certainty;
    Remedy remedy;
    KernelVersion remedy_release; /* that is free of the bug; unset if there is none */

    const Decision *decision; /* the one that holds, or else the last */
    bool has_lapsed;
    bool is_reverted_upstream; /* a release had the fix, and a later one took it out */
} Judgement;

/* Replaces the verdict and its reason. Takes `reason`. */
void judgement_set(Judgement *judgement, Verdict verdict, char *reason);
void judgement_done(Judgement *judgement);
