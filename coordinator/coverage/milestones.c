#include "coordinator/coverage/milestones.h"

Exposure cohort_exposure(Exposure on_kernel, Exposure on_ordered_kernel) {
    return on_ordered_kernel == EXPOSURE_EXPOSED ? EXPOSURE_EXPOSED : on_kernel;
}

static CurvePoint carry_on(CurvePoint point, usec_t time) {
    point.exposure_seconds += (double)(point.total - point.covered) * (double)(time - point.time_usec) / USEC_PER_SEC;
    point.time_usec = time;
    return point;
}

typedef struct ChannelCover {
    uint64_t covered, exposed;
    bool has_fix; /* when it last had sandboxes, all were covered */
} ChannelCover;

/* True if the channel has lost the fix. */
static bool update_channel(ChannelCover *channel) {
    if (channel->exposed > 0)
        return TAKE_VALUE(channel->has_fix, false);

    channel->has_fix |= channel->covered > 0;
    return false;
}

Curve curve_trace(const Sample *samples, size_t sample_count, const CohortExposure *exposures, size_t cohort_count) {
    _cleanup_free_ uint64_t *counts = xcalloc(cohort_count, sizeof(uint64_t));
    _cleanup_free_ ChannelCover *channels = xcalloc(cohort_count, sizeof(ChannelCover));
    CurvePoint point = {0}, last = {0};
    Curve curve = {.points = must(reallocarray(NULL, sample_count + 1, sizeof(CurvePoint)))};

    for (size_t i = 0; i < sample_count;) {
        size_t first = i;

        point = carry_on(point, samples[i].time_usec);
        for (; i < sample_count && samples[i].time_usec == point.time_usec; i++) {
            const CohortExposure *cohort = &exposures[samples[i].cohort];
            uint64_t change = samples[i].count - TAKE_VALUE(counts[samples[i].cohort], samples[i].count);

            point.total += cohort->exposure != EXPOSURE_UNCOUNTED ? change : 0;
            point.covered += cohort->exposure == EXPOSURE_COVERED ? change : 0;
            channels[cohort->channel].covered += cohort->exposure == EXPOSURE_COVERED ? change : 0;
            channels[cohort->channel].exposed += cohort->exposure == EXPOSURE_EXPOSED ? change : 0;
        }

        point.is_rollback = false;
        for (; first < i; first++)
            point.is_rollback |= update_channel(&channels[exposures[samples[first].cohort].channel]);

        if (point.total != last.total || point.covered != last.covered || point.is_rollback)
            curve.points[curve.count++] = last = point;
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

static void mark_shares(Milestones *milestones, const CurvePoint *point) {
    for (size_t i = 0; point->total > 0 && i < MILESTONE_COUNT; i++)
        if (100 * point->covered < milestone_percents[i] * point->total)
            milestones->reached_usec[i] = 0;
        else if (milestones->reached_usec[i] == 0)
            milestones->reached_usec[i] = point->time_usec;
}

static void mark_new_exposure(Milestones *milestones, const CurvePoint *point) {
    bool is_exposed = point->covered < point->total;
    bool was_exposed = milestones->exposed_again_usec > 0 && milestones->covered_again_usec == 0;

    if (is_exposed && !was_exposed) {
        milestones->exposed_again_usec = point->time_usec;
        milestones->covered_again_usec = 0;
    } else if (!is_exposed && was_exposed)
        milestones->covered_again_usec = point->time_usec;
}

Milestones milestones_find(const Curve *curve) {
    Milestones milestones = {0};

    ARRAY_FOREACH(point, curve->points, curve->count) {
        bool has_covered_fleet = milestones.was_exposed && milestones.reached_usec[MILESTONE_COUNT - 1] > 0;

        if (has_covered_fleet && !point->is_rollback)
            mark_new_exposure(&milestones, point);
        else {
            milestones.exposed_again_usec = milestones.covered_again_usec = 0;
            mark_shares(&milestones, point);
        }

        milestones.covered = point->covered;
        milestones.total = point->total;
        milestones.emptied_usec = point->total == 0 ? point->time_usec : 0;
        milestones.was_exposed |= point->covered < point->total;
    }
    return milestones;
}
