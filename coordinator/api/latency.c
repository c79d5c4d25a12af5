/* How long fixes took. */
#include "coordinator/api/arguments.h"
#include "coordinator/api/routes.h"
#include "coordinator/api/study.h"
#include "coordinator/coverage/summary.h"
#include "coordinator/rollout/rollouts.h"
#include "lib/base/text.h"

#define GROUPS_MAX 100

/* The CVEs behind those of the summary's counts that no other filter gives. */
typedef enum Mark {
    MARK_OVERDUE,
    MARK_OLDER_THAN_FLEET,
    MARK_UNDATED,
    MARK_AT_LEAST,
    MARK_EXPOSED_AGAIN,
    MARK_SAMPLE,
} Mark;

static const char *const mark_names[] = {"overdue",       "older_than_fleet", "undated", "at_least",
                                         "exposed_again", "sample",           NULL};

/* Which CVEs are listed. It changes no figure. Each number is -1 for any, and each digest may be empty. */
typedef struct CveListing {
    int state, remedy, mark;
    Digest open_on, closed_on;
    uint64_t offset, limit;
} CveListing;

typedef struct LatencyJob {
    StudyJob base;
    Priority priority;
    CveListing listing;
    bool has_scopes; /* by channel and by label */
    Digest from, to; /* a rollout's, if it is about one */
} LatencyJob;

static Fixes find_fixes(const LatencyJob *asked) {
    const Study *study = &asked->base.study;
    const JudgedKernel *from = history_kernel(&study->history, asked->from.hex);
    const JudgedKernel *to = history_kernel(&study->history, asked->to.hex);
    Fixes fixes = fixes_find(study, NULL);
    size_t kept = 0;

    ARRAY_FOREACH(fix, fixes.items, fixes.count)
        if ((!to || (fix_is_open_on(fix, from) && !fix_is_open_on(fix, to))) &&
            (asked->priority == ANY_PRIORITY || fix->priority == asked->priority))
            fixes.items[kept++] = *fix;
    fixes.count = kept;
    return fixes;
}

/* Takes `name`. */
static void add_group(json_t *groups, json_t *name, json_t *summary) {
    json_object_set_new(summary, "name", name);
    json_array_append_new(groups, summary);
}

static json_t *summarise_scope(LatencyJob *asked, const Scope *scope) {
    Study *study = &asked->base.study;
    _cleanup_(fixes_done) Fixes fixes = {0};

    history_narrow(&study->history, scope);
    fixes = find_fixes(asked);
    return summary_describe(study, &fixes, ANY_PRIORITY);
}

static void add_once(Vector *names, const char *name) {
    if (!strings_contain(names, name) && names->count <= GROUPS_MAX)
        strings_add(names, name);
}

/* For each cohort, whether it had a sandbox at any time in the period. */
static bool *list_cohorts_in_period(const Study *study) {
    bool *has_sandboxes = xcalloc(study->history.cohort_count, sizeof(bool));

    ARRAY_FOREACH(sample, study->history.samples, study->history.sample_count)
        has_sandboxes[sample->cohort] = sample->count > 0 || sample->time_usec > study->from_usec;
    return has_sandboxes;
}

/* It changes which sandboxes count, so it comes last. */
static void add_scopes(LatencyJob *asked, json_t *reply) {
    const History *history = &asked->base.study.history;
    _cleanup_free_ bool *has_sandboxes = list_cohorts_in_period(&asked->base.study);
    _cleanup_strings_ Vector channels = {0}, labels = {0};
    Scope scope = asked->base.scope;

    ARRAY_FOREACH(past, history->cohorts, history->cohort_count) {
        bool is_shown = past->is_counted && has_sandboxes[past - history->cohorts];
        _cleanup_json_ json_t *pairs = is_shown ? json_loads(past->cohort->labels, 0, NULL) : NULL;
        const char *key;
        json_t *value;

        if (is_shown)
            add_once(&channels, past->cohort->channel);
        json_object_foreach(pairs, key, value) {
            _cleanup_free_ char *pair = xasprintf("%s=%s", key, text_or(json_string_value(value), ""));

            add_once(&labels, pair);
        }
    }
    if (labels.count > GROUPS_MAX)
        json_array_append_new(
            json_at(reply, "warnings"),
            json_sprintf("Only %d values of labels are shown. A selector picks any other.", GROUPS_MAX));

    strings_sort(&channels);
    VECTOR_FOREACH(const char, channel, &channels)
        add_group(
            json_at(reply, "by_channel"), json_text(channel),
            summarise_scope(asked, &(Scope){.channel = channel, .selector = scope.selector, .tenant = scope.tenant}));

    strings_sort(&labels);
    for (size_t i = 0; i < MIN(labels.count, GROUPS_MAX); i++) {
        _cleanup_free_ char *key = xstrndup(labels.items[i], strcspn(labels.items[i], "="));

        scope.label = key;
        scope.value = strchr(labels.items[i], '=') + 1;
        add_group(json_at(reply, "by_label"), json_text(labels.items[i]), summarise_scope(asked, &scope));
    }
}

static usec_t closed_usec(const Fix *fix) {
    return fix->state == FIX_OPEN ? 0 : fix->milestones.reached_usec[MILESTONE_COUNT - 1];
}

/* What is open comes first: the overdue, the exploited, the easiest to remedy, the most dangerous, the oldest. Then
 * what was closed last. */
static int compare_urgency(const void *left, const void *right) {
    const Fix *a = left, *b = right;

    if ((a->state == FIX_OPEN) != (b->state == FIX_OPEN))
        return a->state == FIX_OPEN ? -1 : 1;
    if (closed_usec(a) != closed_usec(b))
        return CMP(closed_usec(b), closed_usec(a));
    if (a->is_overdue != b->is_overdue)
        return a->is_overdue ? -1 : 1;
    if (a->state == FIX_OPEN && a->remedy != b->remedy && MAX(a->priority, b->priority) < PRIORITY_EXPLOITED)
        return CMP(a->remedy, b->remedy);
    if (a->priority != b->priority)
        return CMP(b->priority, a->priority);

    /* An unknown time is 0, which wraps round and so sorts last. */
    if (a->since_usec != b->since_usec)
        return CMP(a->since_usec - 1, b->since_usec - 1);
    return CMP(a->cve->index, b->cve->index);
}

static bool has_mark(const Study *study, const Fix *fix, Mark mark) {
    const Date *start = &fix->dates.starts[study->clock];
    bool is_covered = fix_covered_usec(fix) > 0 && fix_covered_usec(fix) >= study->from_usec;
    bool is_sampled = is_covered && !fix->is_older_than_fleet && start->time_usec > 0;

    switch (mark) {
    case MARK_OVERDUE:
        return fix->is_overdue;
    case MARK_OLDER_THAN_FLEET:
        return is_covered && fix->is_older_than_fleet;
    case MARK_UNDATED:
        return is_covered && start->time_usec == 0;
    case MARK_AT_LEAST:
        return is_sampled && start->at_latest;
    case MARK_EXPOSED_AGAIN:
        return fix->milestones.exposed_again_usec > 0;
    default:
        return is_sampled;
    }
}

static bool is_listed(const Study *study, const CveListing *listing, const Fix *fix) {
    return (listing->state < 0 || fix->state == (FixState)listing->state) &&
           (listing->remedy < 0 || (fix->state == FIX_OPEN && fix->remedy == (Remedy)listing->remedy)) &&
           (listing->mark < 0 || has_mark(study, fix, (Mark)listing->mark)) &&
           (isempty(listing->open_on.hex) ||
            fix_is_open_on(fix, history_kernel(&study->history, listing->open_on.hex))) &&
           !fix_is_open_on(fix, history_kernel(&study->history, listing->closed_on.hex));
}

static void add_cves(const LatencyJob *asked, const Fixes *fixes, json_t *reply) {
    const Study *study = &asked->base.study;
    const CveListing *listing = &asked->listing;
    _cleanup_vector_ Vector listed = {0};
    json_t *cves = json_array();

    ARRAY_FOREACH(fix, fixes->items, fixes->count)
        if ((fix_is_in_period(study, fix) || (!isempty(asked->to.hex) && fix->state == FIX_UNEXPOSED)) &&
            is_listed(study, listing, fix))
            vector_push(&listed, fix);

    vector_sort(&listed, compare_urgency);
    for (size_t i = listing->offset; i < listed.count && json_array_size(cves) < listing->limit; i++)
        json_array_append_new(cves, describe_fix(study, listed.items[i]));
    json_object_update_new(reply, JSON_OBJECT({"cve_count", json_count(listed.count)}, {"cves", cves}));
}

static int answer(BackgroundJob *job) {
    LatencyJob *asked = (LatencyJob *)job;
    const Study *study = &asked->base.study;
    _cleanup_(fixes_done) Fixes fixes = {0};
    int r = study_gather_verdicts(&asked->base);

    if (r < 0)
        return r;

    fixes = find_fixes(asked);
    job->reply = JSON_OBJECT({"clock", json_text(start_clock_names[study->clock])},
                             {"summary", summary_describe(study, &fixes, ANY_PRIORITY)}, {"by_priority", json_array()},
                             {"by_channel", json_array()}, {"by_label", json_array()},
                             {"releases", summary_list_releases(study, &fixes)});
    for (Priority priority = PRIORITY_COUNT; priority-- > 0;)
        if (asked->priority == ANY_PRIORITY || asked->priority == priority)
            add_group(json_at(job->reply, "by_priority"), json_text(priority_names[priority]),
                      summary_describe(study, &fixes, priority));

    study_add_basis(&asked->base, job->reply);
    add_cves(asked, &fixes, job->reply);
    if (asked->has_scopes)
        add_scopes(asked, job->reply);
    return 0;
}

static int read_listing(Request *request, CveListing *listing) {
    int r;

    r = request_query_filter(request, "state", fix_state_names, &listing->state);
    if (r < 0)
        return r;

    r = request_query_filter(request, "remedy", remedy_names, &listing->remedy);
    if (r < 0)
        return r;

    r = request_query_filter(request, "only", mark_names, &listing->mark);
    if (r < 0)
        return r;

    r = request_query_kernel(request, "open_on", &listing->open_on);
    if (r < 0)
        return r;

    r = request_query_kernel(request, "closed_on", &listing->closed_on);
    if (r < 0)
        return r;

    r = request_query_count(request, "offset", 0, UINT32_MAX, &listing->offset);
    if (r < 0)
        return r;

    return request_query_count(request, "limit", 0, UINT32_MAX, &listing->limit);
}

static int read_filters(Request *request, LatencyJob *asked) {
    int priority, r;

    r = request_query_filter(request, "priority", priority_names, &priority);
    if (r < 0)
        return r;

    asked->priority = priority < 0 ? ANY_PRIORITY : (Priority)priority;

    r = read_listing(request, &asked->listing);
    if (r < 0)
        return r;

    return request_query_flag(request, "groups", &asked->has_scopes);
}

static void narrow_to_rollout(LatencyJob *asked, const Rollout *rollout) {
    STRING_COPY(asked->from.hex, rollout->from_kernel);
    STRING_COPY(asked->to.hex, rollout->to_kernel);

    /* Another thread may read the channel, because a rollout is never freed and its channel never changes. */
    asked->base.scope.channel = text_or(asked->base.scope.channel, rollout->channel);
    history_narrow(&asked->base.study.history, &asked->base.scope);
}

static int show_latency(Request *request) {
    const char *reference = http_query(request->http, "rollout");
    LatencyJob asked = {.listing.limit = UINT64_MAX, .has_scopes = true};
    Rollout *rollout = NULL;
    int r;

    r = read_filters(request, &asked);
    if (r < 0)
        return r;

    if (reference && request->caller.role == ROLE_RUNNER)
        return error_set(&request->error, -EACCES, "a runner token may not ask about a rollout");
    if (reference) {
        r = rollout_find(request->api->fleet, reference, &rollout, &request->error);
        if (r < 0)
            return r;
    }

    r = study_read(request, asked.has_scopes ? GRAIN_FINE : GRAIN_COARSE, answer, &asked.base);
    if (r < 0)
        return r;

    if (rollout)
        narrow_to_rollout(&asked, rollout);
    return job_submit(xmemdup(&asked, sizeof(asked)));
}

const Route latency_routes[] = {
    {"GET", "/v1/latency", MAY_READ_OWN, show_latency,
     QUERY(STUDY_PARAMETERS, "priority", "state", "remedy", "only", "open_on", "closed_on", "rollout", "offset",
           "limit", "groups"),
     .is_gauge = true, .is_bulk = true},
    {0},
};
