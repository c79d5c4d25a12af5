#include "coordinator/coverage/timeline.h"

#include <stdio.h>

#include "common/text.h"
#include "coordinator/coverage/milestones.h"
#include "kernel-builds/triage/report.h"

const char *const start_clock_names[START_CLOCK_COUNT + 1] = {"upstream", "branch", "disclosure"};

static int compare_publication(const void *a, const void *b) {
    return CMP(((const JudgedKernel *)a)->kernel->published_usec, ((const JudgedKernel *)b)->kernel->published_usec);
}

const JudgedKernel *history_kernel(const History *history, const char *digest) {
    for (size_t i = 0; i < history->kernel_count; i++)
        if (streq(history->kernels[i].kernel->digest, digest))
            return &history->kernels[i];
    return NULL;
}

History history_of_kernels(const Fleet *fleet) {
    History history = {xcalloc(fleet->kernels.count, sizeof(JudgedKernel)), fleet->kernels.count};

    MAP_FOREACH(const Kernel, kernel, &fleet->kernels)
        history.kernels[kernel_index].kernel = record_copy(RECORD_KERNEL, kernel);
    qsort(history.kernels, history.kernel_count, sizeof(JudgedKernel), compare_publication);
    return history;
}

History history_copy(const Census *census, const char *channel) {
    History history = history_of_kernels(census->fleet);

    history.cohorts = xcalloc(census->cohorts.count, sizeof(struct CohortKernels));
    history.cohort_count = census->cohorts.count;
    history.samples = xmemdup(census->samples, census->sample_count * sizeof(Sample));
    history.sample_count = census->sample_count;

    VECTOR_FOREACH(const Cohort, cohort, &census->cohorts) {
        _cleanup_strings_ Vector others = list_split(cohort->other_kernels);

        if (channel && !streq(cohort->channel, channel))
            continue;

        history.cohorts[cohort->id].running = history_kernel(&history, cohort->kernel);
        VECTOR_FOREACH(const char, digest, &others)
            if (history_kernel(&history, digest))
                vector_push(&history.cohorts[cohort->id].others, history_kernel(&history, digest));
    }
    return history;
}

void history_done(History *history) {
    for (size_t i = 0; i < history->kernel_count; i++)
        record_free(RECORD_KERNEL, history->kernels[i].kernel);
    ARRAY_FOREACH(cohort, history->cohorts, history->cohort_count)
        vector_done(&cohort->others);

    free(history->kernels);
    free(history->cohorts);
    free(history->samples);
    *history = (History){0};
}

typedef struct Date {
    usec_t time_usec; /* 0 if unknown */
    const char *source;
    char version[64];
    bool at_latest; /* it happened then or earlier */
} Date;

static Date release_date(const History *history, const Knowledge *knowledge, KernelVersion version) {
    Date date = {0};
    const Release *release;

    kernel_version_format(date.version, version);
    release = map_get(&knowledge->releases, date.version);
    if (release) {
        date.time_usec = release->time_usec;
        date.source = release->is_upload ? "Debian's upload" : "release dates";
        date.at_latest = release->is_upload;
    }

    for (size_t i = 0; i < history->kernel_count && (!release || release->is_upload); i++) {
        const Kernel *kernel = history->kernels[i].kernel;

        if (kernel->source_released_usec > 0 && streq(kernel->source_version, date.version)) {
            date.time_usec = kernel->source_released_usec;
            date.source = "source archive";
            date.at_latest = false;
        }
    }
    return date;
}

static Date changelog_date(const History *history, const Knowledge *knowledge, const DebianFix *fix) {
    Date date = {fix->uploaded_usec, "Debian's upload", .at_latest = true};

    if (kernel_version_is_set(fix->upstream))
        return release_date(history, knowledge, fix->upstream);

    STRING_COPY(date.version, fix->package_version);
    return date;
}

/* The first release with the fix, on any branch. One with no exact date might have been earlier still. */
static Date upstream_date(const History *history, const Knowledge *knowledge, const Cve *cve) {
    bool in_doubt = !cve->advisory;
    Date first = {0};

    if (!cve->advisory && cve->debian_fix)
        first = changelog_date(history, knowledge, cve->debian_fix);

    for (size_t i = 0; cve->advisory && i < cve->advisory->range_count; i++) {
        const Range *range = &cve->advisory->ranges[i];
        Date date;

        if (!range_is_last_fix(cve->advisory, range))
            continue;

        date = release_date(history, knowledge, range->fixed);
        in_doubt |= date.time_usec == 0 || date.at_latest;
        if (date.time_usec > 0 && (first.time_usec == 0 || date.time_usec < first.time_usec))
            first = date;
    }

    first.at_latest = in_doubt;
    return first;
}

static const Judgement *judgement_of(const JudgedKernel *kernel, const Cve *cve) {
    return &kernel->judgements->items[cve->index];
}

static Exposure exposure_on(const JudgedKernel *kernel, const Cve *cve) {
    return !kernel                                               ? EXPOSURE_UNCOUNTED
           : verdict_is_open(judgement_of(kernel, cve)->verdict) ? EXPOSURE_EXPOSED
                                                                 : EXPOSURE_COVERED;
}

/* The first kernel without the bug that was published after one with it. Failing that, the first without. */
static const JudgedKernel *closing_kernel(const History *history, const Cve *cve) {
    const JudgedKernel *first_closed = NULL;
    bool seen_open = false;

    for (size_t i = 0; i < history->kernel_count; i++) {
        const JudgedKernel *kernel = &history->kernels[i];

        if (exposure_on(kernel, cve) == EXPOSURE_EXPOSED)
            seen_open = true;
        else if (seen_open)
            return kernel;
        else
            first_closed = first_closed ?: kernel;
    }
    return first_closed;
}

static Date branch_date(const History *history, const Knowledge *knowledge, const Cve *cve,
                        const JudgedKernel *closing) {
    const JudgedKernel *ours = closing
                                   ?: history->kernel_count > 0 ? &history->kernels[history->kernel_count - 1]
                                                                : NULL;

    if (ours && kernel_version_is_set(judgement_of(ours, cve)->fixed_in))
        return release_date(history, knowledge, judgement_of(ours, cve)->fixed_in);
    if (!cve->advisory && cve->debian_fix)
        return changelog_date(history, knowledge, cve->debian_fix);
    return (Date){0};
}

static json_t *describe_date(const Date *date) {
    return json_build("{so so so sb}", "time", json_time(date->time_usec), "source", json_text(date->source), "version",
                      json_text(date->version), "at_latest", date->time_usec > 0 && date->at_latest);
}

static json_t *describe_milestones(const Milestones *milestones, usec_t start) {
    json_t *described = json_object();

    for (size_t i = 0; i < MILESTONE_COUNT; i++) {
        usec_t time = milestones->reached_usec[i];
        bool is_measured = time > 0 && start > 0;
        char key[8];

        snprintf(key, sizeof(key), "p%u", milestone_percents[i]);
        json_object_set_new(described, key,
                            json_build("{so so sb}", "time", json_time(time), "seconds",
                                       is_measured ? json_seconds(time > start ? time - start : 0) : json_null(),
                                       "ahead", is_measured && time < start));
    }
    return described;
}

static Milestones find_milestones(const History *history, const Cve *cve) {
    _cleanup_free_ Exposure *exposures = xcalloc(history->cohort_count, sizeof(Exposure));

    for (size_t i = 0; i < history->cohort_count; i++) {
        exposures[i] = exposure_on(history->cohorts[i].running, cve);
        VECTOR_FOREACH(const JudgedKernel, other, &history->cohorts[i].others)
            exposures[i] = cohort_exposure(exposures[i], exposure_on(other, cve));
    }
    return milestones_find(history->samples, history->sample_count, exposures, history->cohort_count);
}

json_t *timeline_describe(const History *history, const Knowledge *knowledge, const Cve *cve, StartClock clock,
                          bool *ret_was_exposed) {
    const JudgedKernel *closing = closing_kernel(history, cve);
    Milestones milestones = find_milestones(history, cve);
    Date starts[START_CLOCK_COUNT] = {
        [CLOCK_UPSTREAM] = upstream_date(history, knowledge, cve),
        [CLOCK_BRANCH] = branch_date(history, knowledge, cve, closing),
        [CLOCK_DISCLOSURE] = {cve->disclosed_usec, cve->disclosure_source, .at_latest = cve->disclosed_at_latest},
    };
    Date built = {0}, published = {0};

    if (closing) {
        built = (Date){closing->kernel->built_usec, "signed manifest"};
        published = (Date){closing->kernel->published_usec, "coordinator"};
        STRING_COPY(built.version, closing->kernel->release);
        STRING_COPY(published.version, closing->kernel->release);
    }

    *ret_was_exposed = milestones.was_exposed;
    return json_build("{ss so so so so ss so so so so so so}", "id", cve->id, "title", json_text(cve_title(cve)),
                      "covered", json_count(milestones.covered), "total", json_count(milestones.total), "percent",
                      json_percent(milestones.covered, milestones.total), "clock", start_clock_names[clock], "upstream",
                      describe_date(&starts[CLOCK_UPSTREAM]), "branch", describe_date(&starts[CLOCK_BRANCH]),
                      "disclosure", describe_date(&starts[CLOCK_DISCLOSURE]), "built", describe_date(&built),
                      "published", describe_date(&published), "coverage",
                      describe_milestones(&milestones, starts[clock].time_usec));
}
