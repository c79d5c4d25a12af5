#include "coordinator/coverage/dates.h"

#include "lib/base/text.h"

/* A fix is in mainline's tree before it is backported, and that tree is released about every ten weeks. A stable
 * release that is much earlier still only took back the bug. */
#define BACKPORT_LEAD_USEC_MAX (120 * USEC_PER_DAY)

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
    Date date = {.time_usec = fix->uploaded_usec, .source = "Debian's upload", .at_latest = true};

    if (kernel_version_is_set(fix->upstream))
        return date_of_release(history, knowledge, fix->upstream);

    STRING_COPY(date.version, fix->package_version);
    return date;
}

static usec_t mainline_time(const History *history, const Knowledge *knowledge, const Advisory *advisory) {
    usec_t time = 0;

    ARRAY_FOREACH(range, advisory->ranges, advisory->range_count)
        if (range_is_last_fix(advisory, range) && range->fixed.stable == 0)
            time = MAX(time, date_of_release(history, knowledge, range->fixed).time_usec);
    return time;
}

/* The first release with the fix, on any branch. One with no exact date might have been earlier still. */
static Date upstream_date(const History *history, const Knowledge *knowledge, const Cve *cve) {
    usec_t mainline = cve->advisory ? mainline_time(history, knowledge, cve->advisory) : 0;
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
        if (date.time_usec > 0 && date.time_usec + BACKPORT_LEAD_USEC_MAX < mainline)
            continue;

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

/* The last with the bug that was run, or failing that, published. */
static const JudgedKernel *exposed_kernel(const History *history, const Cve *cve) {
    const JudgedKernel *found = NULL;

    ARRAY_FOREACH(kernel, history->kernels, history->kernel_count)
        if (verdict_is_open(judgement_of(kernel, cve)->verdict) && (!found || kernel->was_run >= found->was_run))
            found = kernel;
    return found;
}

/* The first without the bug that is newer than that, and was run or is on the same branch. */
static const JudgedKernel *closing_kernel(const History *history, const Cve *cve, const JudgedKernel *exposed) {
    ARRAY_FOREACH(kernel, history->kernels, history->kernel_count) {
        KernelVersion version = kernel->judgements->version, old = exposed ? exposed->judgements->version : version;
        int order = kernel_version_compare(version, old);
        bool is_newer = !exposed || order > 0 || (order == 0 && kernel > exposed);

        if (!verdict_is_open(judgement_of(kernel, cve)->verdict) && is_newer &&
            (kernel->was_run || kernel_version_same_branch(version, old)))
            return kernel;
    }
    return NULL;
}

static Date branch_date(const History *history, const Knowledge *knowledge, const Cve *cve, const JudgedKernel *exposed,
                        const JudgedKernel *closing) {
    const JudgedKernel *ours[] = {closing, exposed};

    ARRAY_FOREACH(kernel, ours, ELEMENTSOF(ours))
        if (*kernel && kernel_version_is_set(judgement_of(*kernel, cve)->fixed_in))
            return date_of_release(history, knowledge, judgement_of(*kernel, cve)->fixed_in);
    return !cve->advisory && cve->debian_fix ? changelog_date(history, knowledge, cve->debian_fix) : (Date){0};
}

json_t *describe_date(const Date *date) {
    return json_build("{so so so sb}", "time", json_time(date->time_usec), "source", json_text(date->source), "version",
                      json_text(date->version), "at_latest", date->time_usec > 0 && date->at_latest);
}

CveDates dates_of_cve(const History *history, const Knowledge *knowledge, const Cve *cve) {
    const JudgedKernel *exposed = exposed_kernel(history, cve), *closing = closing_kernel(history, cve, exposed);
    CveDates dates = {
        .starts[CLOCK_UPSTREAM] = upstream_date(history, knowledge, cve),
        .starts[CLOCK_BRANCH] = branch_date(history, knowledge, cve, exposed, closing),
        .starts[CLOCK_DISCLOSURE] = {cve->disclosed_usec, cve->disclosure_source,
                                     .at_latest = cve->disclosed_at_latest},
        .closing = closing,
    };

    if (closing) {
        dates.built = (Date){.time_usec = closing->kernel->built_usec, .source = "signed manifest"};
        dates.published = (Date){.time_usec = closing->kernel->published_usec, .source = "coordinator"};
        STRING_COPY(dates.built.version, closing->kernel->release);
        STRING_COPY(dates.published.version, closing->kernel->release);
    }
    return dates;
}
