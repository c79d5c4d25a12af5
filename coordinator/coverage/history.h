/* A copy of the fleet's past, for use off the event loop. */
#pragma once

#include "coordinator/coverage/census.h"
#include "coordinator/coverage/milestones.h"
#include "kernel-builds/triage/verdict.h"

typedef struct JudgedKernel {
    Kernel *kernel;
    const Judgements *judgements; /* filled in by whoever holds the verdicts */
    bool was_run;                 /* or ordered, by a sandbox that counts */
} JudgedKernel;

typedef struct PastCohort {
    const Cohort *cohort;        /* the census's own, of which another thread may read the stored fields */
    const JudgedKernel *running; /* may be NULL */
    Vector others;
    size_t channel;    /* the index of the first cohort with the same one */
    usec_t began_usec; /* with its first sample; 0 if it has none */
    bool is_counted;
} PastCohort;

typedef struct History {
    JudgedKernel *kernels; /* in order of publication */
    size_t kernel_count;
    PastCohort *cohorts;
    size_t cohort_count;
    Sample *samples;
    size_t sample_count;
    Sample *counted; /* those of the cohorts that count */
    size_t counted_count;
    usec_t began_usec, scope_began_usec; /* with the first sandbox, and the first that counts */
} History;

/* Which sandboxes count. Each may be NULL. */
typedef struct Scope {
    const char *channel, *selector;
    const char *label, *value;
    Id tenant; /* empty for all */
} Scope;

/* The kernels alone. */
History history_of_kernels(const Fleet *fleet);

/* As it was at `until`. No sandbox counts before the second call, and a scope with tenants or labels needs GRAIN_FINE.
 */
History history_copy(const Census *census, Grain grain, usec_t until);
void history_narrow(History *history, const Scope *scope);

/* Leaves only the last counts among those that count, for a question about what is open now. */
void history_keep_present(History *history);

const JudgedKernel *history_kernel(const History *history, const char *digest);

/* For each cohort, from whether each kernel is exposed. */
CohortExposure *history_exposures(const History *history, const bool *is_exposed);

/* For each cohort, its sandboxes at the history's end. */
uint64_t *history_last_counts(const History *history);

void history_done(History *history);
