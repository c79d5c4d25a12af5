#include "coordinator/coverage/milestones.h"

Exposure cohort_exposure(Exposure on_kernel, Exposure on_ordered_kernel) {
    return on_ordered_kernel == EXPOSURE_EXPOSED ? EXPOSURE_EXPOSED : on_kernel;
}

static CurvePoint carry_on(CurvePoint point, usec_t time) {
    point.exposure_seconds += (double)(point.total - point.covered) * (double)(time - point.time_usec) / USEC_PER_SEC;
    point.time_usec = time;
    return point;
}

Curve curve_trace(const Sample *samples, size_t sample_count, const Exposure *exposures, size_t cohort_count) {
    _cleanup_free_ uint64_t *counts = xcalloc(cohort_count, sizeof(uint64_t));
    CurvePoint point = {0}, last = {0};
    Curve curve = {0};

    for (size_t i = 0; i < sample_count;) {
        point = carry_on(point, samples[i].time_usec);

        for (; i < sample_count && samples[i].time_usec == point.time_usec; i++) {
            const Sample *sample = &samples[i];
            uint64_t change = sample->count - TAKE_VALUE(counts[sample->cohort], sample->count);

            point.total += exposures[sample->cohort] != EXPOSURE_UNCOUNTED ? change : 0;
            point.covered += exposures[sample->cohort] == EXPOSURE_COVERED ? change : 0;
        }

        if (point.total != last.total || point.covered != last.covered)
            *ARRAY_APPEND(curve.points, curve.count) = last = point;
    }
    return curve;
}

CurvePoint curve_at(const Curve *curve, usec_t time) {
    size_t low = 0, high = curve->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (curve->points[middle].time_usec <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return carry_on(low > 0 ? curve->points[low - 1] : (CurvePoint){0}, time);
}

void curve_done(Curve *curve) {
    free(TAKE_STRUCT(*curve).points);
}

Milestones milestones_find(const Curve *curve) {
    Milestones milestones = {0};

    ARRAY_FOREACH(point, curve->points, curve->count) {
        milestones.covered = point->covered;
        milestones.total = point->total;
        milestones.emptied_usec = point->total == 0 ? point->time_usec : 0;
        milestones.was_exposed |= point->covered < point->total;

        for (size_t i = 0; point->total > 0 && i < MILESTONE_COUNT; i++) {
            bool reached = 100 * point->covered >= milestone_percents[i] * point->total;

            milestones.reached_usec[i] = reached ? (milestones.reached_usec[i] ?: point->time_usec) : 0;
        }
    }
    return milestones;
}
