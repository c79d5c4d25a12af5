#include "coordinator/coverage/history.h"

#include "coordinator/fleet/selector.h"
#include "lib/base/text.h"

static int compare_publication(const void *a, const void *b) {
    return CMP(((const JudgedKernel *)a)->kernel->published_usec, ((const JudgedKernel *)b)->kernel->published_usec);
}

const JudgedKernel *history_kernel(const History *history, const char *digest) {
    ARRAY_FOREACH(kernel, history->kernels, history->kernel_count)
        if (streq(kernel->kernel->digest, digest))
            return kernel;
    return NULL;
}

History history_of_kernels(const Fleet *fleet) {
    History history = {.kernels = xcalloc(fleet->kernels.count, sizeof(JudgedKernel)),
                       .kernel_count = fleet->kernels.count};

    MAP_FOREACH(const Kernel, kernel, &fleet->kernels)
        history.kernels[kernel_index].kernel = record_copy(RECORD_KERNEL, kernel);
    qsort(history.kernels, history.kernel_count, sizeof(JudgedKernel), compare_publication);
    return history;
}

History history_copy(const Census *census, Grain grain, usec_t until) {
    const Vector *cohorts = grain == GRAIN_FINE ? &census->cohorts : &census->rollup.cohorts;
    History history = history_of_kernels(census->fleet);
    _cleanup_(map_done) Map first_of_channel = {0};

    history.began_usec = census_began(census);
    history.samples = census_copy_samples(census, grain, until, &history.sample_count);

    history.cohorts = xcalloc(cohorts->count, sizeof(PastCohort));
    VECTOR_FOREACH(const Cohort, cohort, cohorts) {
        _cleanup_strings_ Vector others = list_split(cohort->other_kernels);
        PastCohort *past = &history.cohorts[history.cohort_count++];

        *past = (PastCohort){.cohort = cohort, .running = history_kernel(&history, cohort->kernel)};
        if (!map_get(&first_of_channel, cohort->channel))
            map_put(&first_of_channel, cohort->channel, past);
        past->channel = (size_t)((PastCohort *)map_get(&first_of_channel, cohort->channel) - history.cohorts);

        VECTOR_FOREACH(const char, digest, &others)
            if (history_kernel(&history, digest))
                vector_push(&past->others, history_kernel(&history, digest));
    }

    ARRAY_FOREACH(sample, history.samples, history.sample_count)
        if (history.cohorts[sample->cohort].began_usec == 0)
            history.cohorts[sample->cohort].began_usec = sample->time_usec;
    return history;
}

static bool has_label(const Cohort *cohort, const char *label, const char *value) {
    _cleanup_json_ json_t *labels = json_loads(cohort->labels, 0, NULL);
    const char *found = json_string_value(json_object_get(labels, label));

    return found && streq(found, value);
}

static bool has_labels_in_scope(const Cohort *cohort, const Scope *scope) {
    return (!scope->selector || selector_matches(scope->selector, cohort->labels)) &&
           (!scope->label || has_label(cohort, scope->label, scope->value));
}

/* Many cohorts have the same labels, and those are read once. */
static void choose_cohorts(History *history, const Scope *scope) {
    _cleanup_(map_done) Map verdicts = {0};
    static const bool yes = true, no = false;

    ARRAY_FOREACH(past, history->cohorts, history->cohort_count) {
        const Cohort *cohort = past->cohort;

        if (!map_get(&verdicts, cohort->labels))
            map_put(&verdicts, cohort->labels, has_labels_in_scope(cohort, scope) ? &yes : &no);
        past->is_counted = (isempty(scope->tenant.hex) || streq(cohort->tenant, scope->tenant.hex)) &&
                           (!scope->channel || streq(cohort->channel, scope->channel)) &&
                           map_get(&verdicts, cohort->labels) == &yes;
    }
}

static void choose_samples(History *history) {
    history->counted = must(reallocarray(history->counted, history->sample_count + 1, sizeof(Sample)));
    history->counted_count = 0;
    ARRAY_FOREACH(sample, history->samples, history->sample_count)
        if (history->cohorts[sample->cohort].is_counted)
            history->counted[history->counted_count++] = *sample;
}

void history_narrow(History *history, const Scope *scope) {
    choose_cohorts(history, scope);
    choose_samples(history);

    history->scope_began_usec = 0;
    ARRAY_FOREACH(kernel, history->kernels, history->kernel_count)
        kernel->was_run = false;

    ARRAY_FOREACH(past, history->cohorts, history->cohort_count) {
        if (!past->is_counted || past->began_usec == 0)
            continue;

        if (history->scope_began_usec == 0 || past->began_usec < history->scope_began_usec)
            history->scope_began_usec = past->began_usec;
        if (past->running)
            history->kernels[past->running - history->kernels].was_run = true;
        VECTOR_FOREACH(JudgedKernel, other, &past->others)
            other->was_run = true;
    }
}

static Exposure exposure_on(const History *history, const JudgedKernel *kernel, const bool *is_exposed) {
    return !kernel ? EXPOSURE_UNCOUNTED : is_exposed[kernel - history->kernels] ? EXPOSURE_EXPOSED : EXPOSURE_COVERED;
}

CohortExposure *history_exposures(const History *history, const bool *is_exposed) {
    CohortExposure *exposures = xcalloc(history->cohort_count, sizeof(CohortExposure));

    for (size_t i = 0; i < history->cohort_count; i++) {
        const PastCohort *past = &history->cohorts[i];
        Exposure exposure;

        if (!past->is_counted)
            continue;

        exposure = exposure_on(history, past->running, is_exposed);
        VECTOR_FOREACH(const JudgedKernel, other, &past->others)
            exposure = cohort_exposure(exposure, exposure_on(history, other, is_exposed));
        exposures[i] = (CohortExposure){.exposure = exposure, .channel = past->channel};
    }
    return exposures;
}

uint64_t *history_last_counts(const History *history) {
    uint64_t *counts = xcalloc(history->cohort_count, sizeof(uint64_t));

    ARRAY_FOREACH(sample, history->counted, history->counted_count)
        counts[sample->cohort] = sample->count;
    return counts;
}

void history_keep_present(History *history) {
    _cleanup_free_ uint64_t *counts = history_last_counts(history);
    usec_t time = history->counted_count > 0 ? history->counted[history->counted_count - 1].time_usec : 0;

    history->counted_count = 0;
    for (uint32_t cohort = 0; cohort < history->cohort_count; cohort++)
        if (counts[cohort] > 0)
            history->counted[history->counted_count++] =
                (Sample){.time_usec = time, .cohort = cohort, .count = (uint32_t)counts[cohort]};
}

void history_done(History *history) {
    ARRAY_FOREACH(kernel, history->kernels, history->kernel_count)
        record_free(RECORD_KERNEL, kernel->kernel);
    ARRAY_FOREACH(past, history->cohorts, history->cohort_count)
        vector_done(&past->others);

    free(history->kernels);
    free(history->cohorts);
    free(history->samples);
    free(history->counted);
    *history = (History){0};
}
