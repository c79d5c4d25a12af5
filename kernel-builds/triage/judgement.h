/* What was concluded about one CVE on one kernel. Each step of triage takes one of these, and may change it. */
#pragma once

#include "kernel-builds/triage/decision.h"
#include "kernel-builds/triage/priority.h"

typedef struct Judgement {
    Verdict verdict;
    char *reason;           /* the evidence, for a person to check */
    KernelVersion fixed_in; /* the release with the fix on this kernel's branch, if there is one */
    Assessment assessment;

    const Decision *decision; /* the one that holds, or else the last */
    bool has_lapsed;
} Judgement;

/* Replaces the verdict and its reason. Takes `reason`. */
void judgement_set(Judgement *judgement, Verdict verdict, char *reason);
void judgement_done(Judgement *judgement);
