#include "coordinator/coverage/dates.h"

#include "common/text.h"

const char *const start_clock_names[START_CLOCK_COUNT + 1] = {"upstream", "branch", "disclosure"};

Date date_of_release(const History *history, const Knowledge *knowledge, KernelVersion version) {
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
        return date_of_release(history, knowledge, fix->upstream);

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

        date = date_of_release(history, knowledge, range->fixed);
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

/* The first kernel without the bug that was published after one with it. Failing that, the first without. */
static const JudgedKernel *closing_kernel(const History *history, const Cve *cve) {
    const JudgedKernel *first_closed = NULL;
    bool seen_open = false;

    for (size_t i = 0; i < history->kernel_count; i++) {
        const JudgedKernel *kernel = &history->kernels[i];

        if (verdict_is_open(judgement_of(kernel, cve)->verdict))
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
        return date_of_release(history, knowledge, judgement_of(ours, cve)->fixed_in);
    if (!cve->advisory && cve->debian_fix)
        return changelog_date(history, knowledge, cve->debian_fix);
    return (Date){0};
}

json_t *describe_date(const Date *date) {
    return json_build("{so so so sb}", "time", json_time(date->time_usec), "source", json_text(date->source), "version",
                      json_text(date->version), "at_latest", date->time_usec > 0 && date->at_latest);
}

CveDates dates_of_cve(const History *history, const Knowledge *knowledge, const Cve *cve) {
    const JudgedKernel *closing = closing_kernel(history, cve);
    CveDates dates = {
        .starts[CLOCK_UPSTREAM] = upstream_date(history, knowledge, cve),
        .starts[CLOCK_BRANCH] = branch_date(history, knowledge, cve, closing),
        .starts[CLOCK_DISCLOSURE] = {cve->disclosed_usec, cve->disclosure_source,
                                     .at_latest = cve->disclosed_at_latest},
        .closing = closing,
    };

    if (closing) {
        dates.built = (Date){closing->kernel->built_usec, "signed manifest"};
        dates.published = (Date){closing->kernel->published_usec, "coordinator"};
        STRING_COPY(dates.built.version, closing->kernel->release);
        STRING_COPY(dates.published.version, closing->kernel->release);
    }
    return dates;
}
