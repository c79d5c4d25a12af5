/* Counts the running sandboxes by what they booted, and keeps the history of those counts.
 *
 * The history knows nothing of CVEs. Verdicts are joined to it when asked, so a CVE that is published next
 * month gets its true past.
 *
 * It is never pruned, so it is written sparingly. Each entry is paid for from a credit that grows with time. A quiet
 * fleet never runs short, and has every change. One with much churn has an entry an hour, and keeps the rest of its
 * credit for when a channel's mix of kernels shifts. A cohort's first sandbox is always entered at once. */
#pragma once

#include "coordinator/coverage/rollup.h"
#include "coordinator/model/fleet.h"

/* How many cohorts one node's reports may bring about. After that, what it says of its VMMs is left out. */
#define NODE_COHORTS_MAX 1000

typedef struct Census {
    Fleet *fleet;
    const Vector *reporting_labels; /* the label keys that history is split by */

    Vector cohorts; /* in order of id */
    Map cohorts_by_key;
    Map memos;  /* which cohort recent sandboxes were in, by all that decides it */
    Map shares; /* by channel and kernel */

    Vector changed;      /* the cohorts whose count may not be the history's last */
    bool has_news;       /* since census_record() */
    usec_t counted_usec; /* when census_record() last found any */
    usec_t credit_usec;  /* when the credit will be whole again */

    Sample *samples; /* in order of time */
    size_t sample_count;
    Rollup rollup;
} Census;

typedef enum Grain {
    GRAIN_COARSE, /* the rollup */
    GRAIN_FINE,   /* which tells tenants and labels apart */
} Grain;

/* Takes a stored cohort or sample. */
int census_load(Census *census, RecordKind kind, void *record, Error *error);

/* Counts a sandbox that is new or has changed, or with `deleted` stops counting it. */
void census_count(Census *census, Sandbox *sandbox, bool deleted);

/* Adds the counts that have changed to the history, all at one time, if that is due. */
void census_record(Census *census, usec_t now);

/* The history up to that time, which ends with the counts as they are now unless they came later. */
Sample *census_copy_samples(const Census *census, Grain grain, usec_t until, size_t *ret_count);

/* Those that run the kernel, or may. */
uint64_t census_count_on(const Census *census, const char *kernel);

/* When the fleet had its first sandbox; 0 if it has had none. */
usec_t census_began(const Census *census);

void census_done(Census *census);
