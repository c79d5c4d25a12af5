/* Counts the running sandboxes by what they booted, and keeps every change to those counts.
 *
 * The history knows nothing of CVEs. Verdicts are joined to it when asked, so a CVE that is published next
 * month gets its true past. */
#pragma once

#include "coordinator/fleet/fleet.h"

typedef struct Census {
    Fleet *fleet;
    const Vector *reporting_labels; /* the label keys that history is split by */

    Vector cohorts; /* in order of id */
    Map cohorts_by_key;
    Vector changed;

    Sample *samples; /* in order of time */
    size_t sample_count;
} Census;

/* Takes a stored cohort or sample. */
int census_load(Census *census, RecordKind kind, void *record, Error *error);

/* Counts a sandbox that is new or has changed, or with `deleted` stops counting it. */
void census_count(Census *census, Sandbox *sandbox, bool deleted);

/* Adds the counts that have changed to the history, all at one time. */
void census_record(Census *census, usec_t now);

/* Those that run the kernel, or may. */
uint64_t census_count_on(const Census *census, const char *kernel);

/* When the fleet had its first sandbox; 0 if it has had none. */
usec_t census_began(const Census *census);

void census_done(Census *census);
