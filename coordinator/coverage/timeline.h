/* A CVE's way from upstream to the whole fleet. Every date names its source, and an unknown one stays so. */
#pragma once

#include "coordinator/coverage/census.h"
#include "kernel-builds/triage/verdict.h"

/* Where latency is counted from. */
typedef enum StartClock {
    CLOCK_UPSTREAM,
    CLOCK_BRANCH,
    CLOCK_DISCLOSURE,
    START_CLOCK_COUNT
} StartClock;
extern const char *const start_clock_names[START_CLOCK_COUNT + 1];

typedef struct JudgedKernel {
    Kernel *kernel;
    const Judgements *judgements; /* filled in by whoever holds the verdicts */
} JudgedKernel;

/* A copy of the fleet's past, for use off the event loop. */
typedef struct History {
    JudgedKernel *kernels; /* in order of publication */
    size_t kernel_count;

    struct CohortKernels {
        const JudgedKernel *running;
        Vector others;
    } * cohorts;
    size_t cohort_count;

    Sample *samples;
    size_t sample_count;
} History;

/* The kernels alone. */
History history_of_kernels(const Fleet *fleet);

/* With a `channel`, only its sandboxes count. */
History history_copy(const Census *census, const char *channel);
const JudgedKernel *history_kernel(const History *history, const char *digest);
void history_done(History *history);

/* `ret_was_exposed` says whether any sandbox ever ran without the fix. */
json_t *timeline_describe(const History *history, const Knowledge *knowledge, const Cve *cve, StartClock clock,
                          bool *ret_was_exposed);
