#include "coordinator/coverage/milestones.h"

Exposure cohort_exposure(Exposure on_kernel, Exposure on_ordered_kernel) {
    return on_ordered_kernel == EXPOSURE_EXPOSED ? EXPOSURE_EXPOSED : on_kernel;
}

static void note_share(Milestones *milestones, usec_t time) {
    if (milestones->total == 0)
        return;

    milestones->was_exposed |= milestones->covered < milestones->total;
    for (size_t i = 0; i < MILESTONE_COUNT; i++) {
        bool reached = 100 * milestones->covered >= milestone_percents[i] * milestones->total;

        milestones->reached_usec[i] = reached ? (milestones->reached_usec[i] ?: time) : 0;
    }
}

Milestones milestones_find(const Sample *samples, size_t sample_count, const Exposure *exposures, size_t cohort_count) {
    _cleanup_free_ uint64_t *counts = xcalloc(cohort_count, sizeof(uint64_t));
    Milestones milestones = {0};

    for (size_t i = 0; i < sample_count; i++) {
        const Sample *sample = &samples[i];
        uint64_t change = sample->count - TAKE_VALUE(counts[sample->cohort], sample->count);

        milestones.total += exposures[sample->cohort] != EXPOSURE_UNCOUNTED ? change : 0;
        milestones.covered += exposures[sample->cohort] == EXPOSURE_COVERED ? change : 0;

        if (i + 1 == sample_count || samples[i + 1].time_usec != sample->time_usec)
            note_share(&milestones, sample->time_usec);
    }
    return milestones;
}
