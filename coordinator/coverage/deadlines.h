/* How long a CVE may stay open, and what happens after that.
 *
 * A review judges the kernels that are in use, on the advisor's thread. Its findings are kept on each kernel, so a
 * restart or a broken feed lifts nothing. */
#pragma once

#include "coordinator/advisor/advisor.h"
#include "coordinator/coverage/census.h"
#include "kernel-builds/triage/advisory.h"
#include "kernel-builds/triage/knowledge.h"
#include "kernel-builds/triage/verdict.h"

typedef struct DeadlineRules {
    usec_t limits_usec[PRIORITY_COUNT]; /* 0 for none */
    const char *policy;                 /* NULL only to raise an alarm */
    bool need_fix;                      /* a CVE has none until its kernel's branch has a fix */
} DeadlineRules;

/* 0 if it has none. The time runs from when the CVE became known, but not from before the fleet's first sandbox. */
usec_t deadline_of(const DeadlineRules *rules, const Cve *cve, const Judgement *judgement, usec_t fleet_began);

typedef struct Deadlines {
    Census *census;
    Advisor *advisor;
    const DeadlineRules *rules;

    Watch timer;
    bool is_reviewing;
} Deadlines;

/* From now on, reviews every second. */
void deadlines_start(Deadlines *deadlines, sd_event *event);

/* Reviews now, and calls back once the findings are applied. `done` may be NULL. */
void deadlines_review(Deadlines *deadlines, Callback done, void *userdata);
