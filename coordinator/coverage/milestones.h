/* When a fix reached 50%, 95% and 100% of the fleet: a pure function of the history. */
#pragma once

#include "coordinator/fleet/model.h"

typedef enum Exposure {
    EXPOSURE_UNCOUNTED,
    EXPOSURE_COVERED,
    EXPOSURE_EXPOSED
} Exposure;

/* Each kernel is open or closed to the CVE; a cohort that has none is neither. The worse of the two counts,
 * and an order alone can expose a sandbox but never cover it. */
Exposure cohort_exposure(Exposure on_kernel, Exposure on_ordered_kernel);

typedef struct Milestones {
    /* The start of the last unbroken stretch at or above each share, or 0 if the fleet is below it. A time
     * with no sandboxes has no share, and neither starts nor breaks a stretch. */
    usec_t reached_usec[MILESTONE_COUNT];

    uint64_t covered, total; /* now */
    bool was_exposed;
} Milestones;

/* `exposures` has one entry for each cohort. */
Milestones milestones_find(const Sample *samples, size_t sample_count, const Exposure *exposures, size_t cohort_count);
