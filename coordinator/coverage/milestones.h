/* How a fix spread, and when it reached 50%, 95% and 100% of the fleet: pure functions of the history. */
#pragma once

#include "coordinator/model/cohort.h"
#include "coordinator/model/milestone.h"

typedef enum Exposure {
    EXPOSURE_UNCOUNTED,
    EXPOSURE_COVERED,
    EXPOSURE_EXPOSED
} Exposure;

/* Each kernel is open or closed to the CVE; a cohort that has none is neither. The worse of the two counts,
 * and an order alone can expose a sandbox but never cover it. */
Exposure cohort_exposure(Exposure on_kernel, Exposure on_ordered_kernel);

/* How a cohort counts. Channels are numbered below the count of cohorts. */
typedef struct CohortExposure {
    Exposure exposure;
    size_t channel;
} CohortExposure;

typedef struct CurvePoint {
    usec_t time_usec;
    uint64_t covered, total;
    double exposure_seconds; /* of all sandboxes, up to this time */
    bool is_rollback;        /* a channel that had the fix everywhere has just lost it */
} CurvePoint;

/* A point for each time at which a count changed. */
typedef struct Curve {
    CurvePoint *points;
    size_t count;
} Curve;

/* `exposures` has one entry for each cohort. */
Curve curve_trace(const Sample *samples, size_t sample_count, const CohortExposure *exposures, size_t cohort_count);

/* How things stood at any time. */
CurvePoint curve_at(const Curve *curve, usec_t time);
void curve_done(Curve *curve);

typedef struct Milestones {
    /* The start of the last unbroken stretch at or above each share, or 0 if the fleet is below it. A time
     * with no sandboxes has no share, and neither starts nor breaks a stretch. Once a fix has gone from exposure to
     * the whole fleet, only a rollback breaks it. */
    usec_t reached_usec[MILESTONE_COUNT];

    /* The last exposure since then, on a channel that never had the fix. Its end is 0 while it lasts. */
    usec_t exposed_again_usec, covered_again_usec;

    uint64_t covered, total; /* at the end */
    usec_t emptied_usec;     /* when the last sandbox left; 0 if some are there */
    bool was_exposed;
} Milestones;

Milestones milestones_find(const Curve *curve);
