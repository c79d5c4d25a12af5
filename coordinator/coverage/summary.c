#include "coordinator/coverage/summary.h"

typedef struct Durations {
    usec_t *items;
    size_t count;
} Durations;

typedef struct Part {
    uint64_t count, of;
} Part;

typedef struct Summary {
    Durations latencies, since_published;
    double stage_seconds[STAGE_COUNT];
    uint64_t closed, at_least, older, undated, dismissed, open, overdue, vacated, exposed_again;
    Part before_disclosure, within_deadline;
    const Fix *oldest;
    usec_t *exposed_since; /* for each kernel; UINT64_MAX if it has nothing open */
    unsigned *remedies;    /* for each kernel, a bit for each that some open CVE has there */
    uint64_t open_by_remedy[REMEDY_COUNT];
} Summary;

static void summary_done(Summary *summary) {
    free(summary->latencies.items);
    free(summary->since_published.items);
    free(summary->exposed_since);
    free(summary->remedies);
}

static void add_duration(Durations *durations, usec_t start, usec_t end) {
    *ARRAY_APPEND(durations->items, durations->count) = end - MIN(start, end);
}

static void add_case(Part *part, bool holds) {
    part->count += holds;
    part->of++;
}

static void count_covered(const Study *study, const Fix *fix, Summary *summary) {
    const Date *start = &fix->dates.starts[study->clock], *disclosure = &fix->dates.starts[CLOCK_DISCLOSURE];
    usec_t end = fix_covered_usec(fix);

    summary->older += fix->is_older_than_fleet;
    summary->undated += start->time_usec == 0;
    if (fix->dates.published.time_usec > 0)
        add_duration(&summary->since_published, fix->dates.published.time_usec, end);
    if (fix->deadline_usec > 0)
        add_case(&summary->within_deadline, end <= fix->deadline_usec);
    if (fix->is_older_than_fleet)
        return;

    /* A disclosure that is known only at the latest cannot show that the fix came first. */
    if (disclosure->time_usec > 0 && (!disclosure->at_latest || disclosure->time_usec <= end))
        add_case(&summary->before_disclosure, end < disclosure->time_usec);
    if (start->time_usec == 0)
        return;

    add_duration(&summary->latencies, start->time_usec, end);
    summary->at_least += start->at_latest;
    for (Stage stage = 0; stage < STAGE_COUNT; stage++)
        summary->stage_seconds[stage] += (double)fix->stages_usec[stage];
}

static void count_open(const Fix *fix, Summary *summary) {
    summary->open++;
    summary->open_by_remedy[fix->remedy]++;
    if (fix->since_usec > 0 && (!summary->oldest || fix->since_usec < summary->oldest->since_usec))
        summary->oldest = fix;

    summary->overdue += fix->is_overdue;
    if (fix->is_overdue && fix_covered_usec(fix) == 0)
        add_case(&summary->within_deadline, false);
}

static void count_vacated(const Fix *fix, Summary *summary) {
    summary->vacated++;
    if (fix->deadline_usec > 0 && fix->deadline_usec < fix->milestones.emptied_usec)
        add_case(&summary->within_deadline, false);
}

static void count_fix(const Study *study, const Fix *fix, Summary *summary) {
    for (size_t i = 0; i < study->history.kernel_count; i++) {
        const JudgedKernel *kernel = &study->history.kernels[i];

        if (!fix_is_open_on(fix, kernel))
            continue;

        summary->exposed_since[i] = MIN(summary->exposed_since[i], fix->since_usec);
        if (fix->since_usec <= study->to_usec)
            summary->remedies[i] |= BIT(fix_remedy_on(fix, kernel));
    }

    if (fix->milestones.exposed_again_usec > 0)
        summary->exposed_again += fix->state == FIX_OPEN || fix->milestones.covered_again_usec >= study->from_usec;
    if (!fix_is_in_period(study, fix))
        return;

    if (fix_covered_usec(fix) > 0 && fix_covered_usec(fix) >= study->from_usec)
        count_covered(study, fix, summary);

    if (fix->state == FIX_OPEN)
        count_open(fix, summary);
    else if (fix->state == FIX_VACATED)
        count_vacated(fix, summary);
    else if (fix->state == FIX_CLOSED)
        summary->closed++;
    else
        summary->dismissed++;
}

/* Only the CNA's records name the bugs that have no fix yet, and only a catalogue says which are exploited. */
static bool has_feeds_for(const Study *study, Priority priority) {
    const Knowledge *knowledge = study->knowledge;

    return knowledge->has_records && (priority != PRIORITY_EXPLOITED || knowledge->has_exploited_list);
}

static bool is_stale(const Study *study, FeedKind kind) {
    return feed_is_stale(kind, knowledge_as_of(study->knowledge, kind), study->to_usec);
}

static bool has_stale_feed_for(const Study *study, Priority priority) {
    return is_stale(study, FEED_RECORDS) || (priority == PRIORITY_EXPLOITED && is_stale(study, FEED_EXPLOITED));
}

/* Where the feeds are incomplete, a count is a lower bound, and a count of none says nothing. */
static json_t *describe_count(uint64_t count, bool is_complete) {
    return count > 0 || is_complete ? json_count(count) : json_null();
}

static usec_t cohort_exposed_since(const History *history, const PastCohort *past, const usec_t *exposed_since) {
    usec_t since = past->running ? exposed_since[past->running - history->kernels] : UINT64_MAX;

    VECTOR_FOREACH(const JudgedKernel, other, &past->others)
        since = MIN(since, exposed_since[other - history->kernels]);
    return past->is_counted ? since : UINT64_MAX;
}

/* How many sandboxes a cohort has, and from when their exposure is still to be added up. */
typedef struct Stretch {
    usec_t start_usec;
    uint64_t count;
} Stretch;

/* In sandbox-microseconds. */
static double end_stretch(Stretch *stretch, usec_t end) {
    if (end <= stretch->start_usec)
        return 0;
    return (double)stretch->count * (double)(end - TAKE_VALUE(stretch->start_usec, end));
}

/* A sandbox counts once, however many CVEs it is exposed to. */
static json_t *describe_exposure(const Study *study, const usec_t *exposed_since, bool is_complete) {
    const History *history = &study->history;
    _cleanup_free_ Stretch *stretches = xcalloc(history->cohort_count, sizeof(Stretch));
    uint64_t exposed = 0, total = 0;
    double usec = 0;

    ARRAY_FOREACH(past, history->cohorts, history->cohort_count)
        stretches[past - history->cohorts].start_usec =
            MAX(study->from_usec, cohort_exposed_since(history, past, exposed_since));

    ARRAY_FOREACH(sample, history->counted, history->counted_count) {
        usec += end_stretch(&stretches[sample->cohort], sample->time_usec);
        stretches[sample->cohort].count = sample->count;
    }

    ARRAY_FOREACH(past, history->cohorts, history->cohort_count) {
        Stretch *stretch = &stretches[past - history->cohorts];
        bool is_exposed = cohort_exposed_since(history, past, exposed_since) <= study->to_usec;

        usec += end_stretch(stretch, study->to_usec);
        exposed += is_exposed ? stretch->count : 0;
        total += is_exposed || (past->is_counted && past->running) ? stretch->count : 0;
    }
    return JSON_OBJECT({"sandboxes", describe_count(exposed, is_complete || total == 0)}, {"of", json_count(total)},
                       {"sandbox_hours", usec > 0 || is_complete ? describe_hours(usec / USEC_PER_SEC) : json_null()});
}

/* Of the CVEs that the feeds know. A sandbox counts under each remedy that some CVE on its kernel has. */
static json_t *describe_by_remedy(const History *history, const Summary *summary, bool has_feeds) {
    _cleanup_free_ uint64_t *counts = history_last_counts(history);
    uint64_t sandboxes[REMEDY_COUNT] = {0};
    json_t *described = json_object();

    ARRAY_FOREACH(past, history->cohorts, history->cohort_count) {
        unsigned remedies = past->running ? summary->remedies[past->running - history->kernels] : 0;

        VECTOR_FOREACH(const JudgedKernel, other, &past->others)
            remedies |= summary->remedies[other - history->kernels];
        for (Remedy remedy = 0; remedy < REMEDY_COUNT; remedy++)
            sandboxes[remedy] += remedies & BIT(remedy) ? counts[past - history->cohorts] : 0;
    }

    for (Remedy remedy = 0; remedy < REMEDY_COUNT; remedy++)
        json_object_set_new(described, remedy_names[remedy],
                            JSON_OBJECT({"open", describe_count(summary->open_by_remedy[remedy], has_feeds)},
                                        {"sandboxes", describe_count(sandboxes[remedy], has_feeds)}));
    return described;
}

static int compare_durations(const void *a, const void *b) {
    return CMP(*(const usec_t *)a, *(const usec_t *)b);
}

/* By nearest rank, so that each figure is the latency of a real fix. */
static json_t *describe_percentile(const Durations *sorted, size_t percent) {
    return sorted->count > 0 ? json_seconds(sorted->items[howmany(sorted->count * percent, 100) - 1]) : json_null();
}

static json_t *describe_spread(Durations *durations) {
    if (durations->count > 0)
        qsort(durations->items, durations->count, sizeof(usec_t), compare_durations);
    return JSON_OBJECT({"sample", json_count(durations->count)}, {"median_seconds", describe_percentile(durations, 50)},
                       {"p95_seconds", describe_percentile(durations, 95)},
                       {"worst_seconds", describe_percentile(durations, 100)});
}

static json_t *describe_part(Part part) {
    return JSON_OBJECT({"count", json_count(part.count)}, {"of", json_count(part.of)},
                       {"percent", json_percent(part.count, part.of)});
}

json_t *summary_describe(const Study *study, const Fixes *fixes, Priority priority) {
    _cleanup_(summary_done) Summary summary = {.exposed_since = xcalloc(study->history.kernel_count, sizeof(usec_t)),
                                               .remedies = xcalloc(study->history.kernel_count, sizeof(unsigned))};
    bool has_feeds = has_feeds_for(study, priority), has_stale_feed = has_stale_feed_for(study, priority);
    bool is_complete = has_feeds && !has_stale_feed;
    json_t *stages;

    memset(summary.exposed_since, 0xff, study->history.kernel_count * sizeof(usec_t));
    ARRAY_FOREACH(fix, fixes->items, fixes->count)
        if (priority == ANY_PRIORITY || fix->priority == priority)
            count_fix(study, fix, &summary);

    stages = summary.latencies.count > 0 ? json_object() : json_null();
    for (Stage stage = 0; summary.latencies.count > 0 && stage < STAGE_COUNT; stage++)
        json_object_set_new(stages, stage_names[stage],
                            json_seconds((usec_t)(summary.stage_seconds[stage] / (double)summary.latencies.count)));

    return JSON_OBJECT({"latency", describe_spread(&summary.latencies)}, {"at_least", json_count(summary.at_least)},
                       {"mean_stage_seconds", stages}, {"since_published", describe_spread(&summary.since_published)},
                       {"closed", json_count(summary.closed)}, {"older_than_fleet", json_count(summary.older)},
                       {"undated", json_count(summary.undated)}, {"dismissed", json_count(summary.dismissed)},
                       {"vacated", json_count(summary.vacated)}, {"exposed_again", json_count(summary.exposed_again)},
                       {"feeds_are_stale", json_boolean(has_feeds && has_stale_feed)},
                       {"open_is_complete", json_boolean(is_complete)},
                       {"open", describe_count(summary.open, is_complete)},
                       {"by_remedy", describe_by_remedy(&study->history, &summary, has_feeds)},
                       {"overdue", describe_count(summary.overdue, is_complete)},
                       {"oldest_open", json_text(summary.oldest ? summary.oldest->cve->id : "")},
                       {"oldest_open_seconds",
                        summary.oldest ? json_seconds(study->to_usec - summary.oldest->since_usec) : json_null()},
                       {"before_disclosure", describe_part(summary.before_disclosure)},
                       {"within_deadline", describe_part(summary.within_deadline)},
                       {"exposure", describe_exposure(study, summary.exposed_since, is_complete)});
}

/* A sandbox has a release once it runs that kernel or a newer one. */
static Milestones find_release_milestones(const History *history, const Judgements *release) {
    _cleanup_free_ bool *is_older = xcalloc(history->kernel_count, sizeof(bool));
    _cleanup_free_ CohortExposure *exposures = NULL;
    _cleanup_(curve_done) Curve curve = {0};

    for (size_t i = 0; i < history->kernel_count; i++) {
        const Judgements *other = history->kernels[i].judgements;
        int order = kernel_version_compare(other->version, release->version);

        is_older[i] = order < 0 || (order == 0 && other->built_usec < release->built_usec);
    }

    exposures = history_exposures(history, is_older);
    curve = curve_trace(history->counted, history->counted_count, exposures, history->cohort_count);
    return milestones_find(&curve);
}

json_t *summary_list_releases(const Study *study, const Fixes *fixes) {
    const History *history = &study->history;
    json_t *list = json_array();

    ARRAY_FOREACH(judged, history->kernels, history->kernel_count) {
        Milestones milestones = find_release_milestones(history, judged->judgements);
        Date released = date_of_release(history, study->knowledge, judged->judgements->version);
        usec_t end = milestones.reached_usec[MILESTONE_COUNT - 1];
        const Kernel *kernel = judged->kernel;
        uint64_t closes = 0;

        if (kernel->published_usec > study->to_usec || (end > 0 && end < study->from_usec))
            continue;

        ARRAY_FOREACH(fix, fixes->items, fixes->count)
            closes += fix->dates.closing == judged && fix->milestones.was_exposed;

        json_array_append_new(
            list, JSON_OBJECT({"digest", json_text(kernel->digest)}, {"release", json_text(kernel->release)},
                              {"released", describe_date(&released)}, {"built", json_time(kernel->built_usec)},
                              {"published", json_time(kernel->published_usec)}, {"closes", json_count(closes)},
                              {"older_than_fleet",
                               json_boolean(released.time_usec > 0 && released.time_usec < history->scope_began_usec)},
                              {"percent", json_percent(milestones.covered, milestones.total)},
                              {"coverage", describe_milestones(&milestones, released.time_usec)}));
    }
    return list;
}
