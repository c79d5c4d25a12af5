/* One CVE on one kernel: a pure function. A wrong dismissal is the worst fault, so doubt is always `review`. */
#pragma once

#include "kernel-builds/evidence/subject.h"
#include "kernel-builds/triage/judgement.h"
#include "kernel-builds/triage/knowledge.h"

/* By the evidence alone, with no regard to decisions. */
Judgement judge_by_evidence(const Knowledge *knowledge, const Cve *cve, const Subject *subject);

/* The id under which a decision on that evidence is kept. */
char *decision_id(const Cve *cve, const Subject *subject, const Judgement *by_evidence);

Judgement judge(const Knowledge *knowledge, const Cve *cve, const Subject *subject);

/* One judgement for each of a knowledge's CVEs, in its order. */
typedef struct Judgements {
    Judgement *items;
    bool *is_notable; /* for each: open, or decided by a person. Few are, and this is quick to look through. */
    size_t count;
    uint64_t open_by_remedy[REMEDY_COUNT];

    KernelVersion version;
    KernelVersion horizon; /* see knowledge_horizon() */
    char release[RELEASE_SIZE];
    Digest digest;
    usec_t built_usec;
    KernelProfile profile;
    bool has_files;
} Judgements;

Judgements judge_all(const Knowledge *knowledge, const Subject *subject);
/* A newer build on the same branch may have fixes that no feed has heard of. Then the remedy for those is an update. */
void judgements_note_newer(Judgements *judgements, const Judgements *newer);

void judgements_done(Judgements *judgements);
