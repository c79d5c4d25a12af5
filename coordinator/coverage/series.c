#include "coordinator/coverage/series.h"

/* While there are few, every step is kept. Otherwise the period is cut into equal parts. */
static usec_t choose_width(size_t steps, usec_t from, usec_t to) {
    return steps <= SERIES_STEPS_MAX ? 1 : (to - from) / SERIES_STEPS_MAX + 1;
}

static json_t *describe_counts(const History *history, const uint64_t *by_kernel, usec_t time) {
    json_t *counts = json_object();

    for (size_t i = 0; i < history->kernel_count; i++)
        if (by_kernel[i] > 0)
            json_object_set_new(counts, history->kernels[i].kernel->digest, json_count(by_kernel[i]));
    return JSON_OBJECT({"time", json_time(time)}, {"sandboxes", counts});
}

/* Leaves out a step that changes nothing. Takes `step`. */
static void add_counts(json_t *series, json_t *step) {
    const json_t *last = json_array_get(series, json_array_size(series) - 1);

    if (!json_equal(json_at(last, "sandboxes"), json_at(step, "sandboxes")))
        json_array_append(series, step);
    json_decref(step);
}

usec_t series_merged_width(const History *history, usec_t from, usec_t to) {
    size_t steps = 0;

    from = MAX(from, history->began_usec);
    for (size_t i = 1; i < history->sample_count; i++)
        steps += history->samples[i].time_usec > MAX(from, history->samples[i - 1].time_usec);
    return steps > SERIES_STEPS_MAX ? choose_width(steps, from, to) : 0;
}

json_t *series_of_kernels(const History *history, usec_t from, usec_t to) {
    _cleanup_free_ uint64_t *by_kernel = xcalloc(history->kernel_count, sizeof(uint64_t));
    _cleanup_free_ uint64_t *by_cohort = xcalloc(history->cohort_count, sizeof(uint64_t));
    json_t *series = json_array();
    usec_t width = MAX(series_merged_width(history, from, to), (usec_t)1);

    from = MAX(from, history->began_usec);
    for (size_t i = 0; i < history->sample_count; i++) {
        const Sample *sample = &history->samples[i];
        const PastCohort *past = &history->cohorts[sample->cohort];
        usec_t time = MAX(sample->time_usec, from),
               next = i + 1 < history->sample_count ? MAX(sample[1].time_usec, from) : 0;

        if (past->is_counted && past->running)
            by_kernel[past->running - history->kernels] +=
                sample->count - TAKE_VALUE(by_cohort[sample->cohort], sample->count);
        if (next == 0 || howmany(next - from, width) != howmany(time - from, width))
            add_counts(series, describe_counts(history, by_kernel, time));
    }

    if (history->sample_count > 0)
        json_array_append_new(series, describe_counts(history, by_kernel, to));
    return series;
}

static void add_point(json_t *series, const CurvePoint *point) {
    json_array_append_new(series,
                          JSON_OBJECT({"time", json_time(point->time_usec)}, {"covered", json_count(point->covered)},
                                      {"total", json_count(point->total)}));
}

static bool is_worse(const CurvePoint *a, const CurvePoint *b) {
    return a->covered * b->total < b->covered * a->total;
}

json_t *series_of_curve(const Curve *curve, usec_t from, usec_t to) {
    const CurvePoint *worst = NULL;
    json_t *series = json_array();
    CurvePoint edge;
    usec_t width;

    if (curve->count == 0)
        return series;

    edge = curve_at(curve, from = MAX(from, curve->points[0].time_usec));
    width = choose_width(curve->count, from, to);
    add_point(series, &edge);

    for (size_t i = 0; i < curve->count; i++) {
        const CurvePoint *point = &curve->points[i];

        if (point->time_usec <= from)
            continue;

        worst = !worst || is_worse(point, worst) ? point : worst;
        if (i + 1 < curve->count && (point[1].time_usec - from) / width == (point->time_usec - from) / width)
            continue;

        if (worst != point)
            add_point(series, worst);
        add_point(series, point);
        worst = NULL;
    }

    edge = curve_at(curve, to);
    add_point(series, &edge);
    return series;
}
