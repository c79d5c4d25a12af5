/* The census's history again, with the cohorts added up that differ only in tenant and labels.
 *
 * Questions about the whole fleet read this one, which is as short with a thousand tenants as with one. It is not
 * stored. */
#pragma once

#include "coordinator/model/cohort.h"
#include "lib/base/map.h"

typedef struct Rollup {
    Vector cohorts; /* in order of id */
    Map cohorts_by_key;
    Sample *samples; /* in order of time */
    size_t sample_count;
} Rollup;

/* The cohort here that one of the census's is part of. */
Cohort *rollup_find_sum(Rollup *rollup, const Cohort *part);

/* For each sample of a part, with how much that has changed its count. */
void rollup_add_sample(Rollup *rollup, Cohort *sum, usec_t time, uint64_t change);

void rollup_done(Rollup *rollup);
