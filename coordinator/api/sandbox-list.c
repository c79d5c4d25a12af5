/* The list of sandboxes, and its filters. */
#include "coordinator/access/tenants.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/job.h"
#include "coordinator/api/lists.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/api/sandbox-description.h"
#include "coordinator/api/sandbox-page.h"
#include "coordinator/coverage/history.h"
#include "coordinator/fleet/labels.h"
#include "coordinator/fleet/selector.h"
#include "coordinator/model/marks.h"
#include "coordinator/secrets/grants.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"

#define ANY_CVE "any"
#define FILTERS                                                                                            \
    "selector", "search", "state", "health", "moving", "node", "channel", "secret", "incident", "rollout", \
        "last_swap", "may_run", "exposed_to", "image", "metadata", "created_since"
#define VERDICTS_KEPT 1021

/* What its last swap did with its processes. */
static const char *const swap_outcome_names[] = {"failed", "carried", "cold", "lost", NULL};

/* Each text may be NULL, and each number -1, for any. */
typedef struct Filters {
    const Caller *caller;
    const char *selector, *node, *channel, *secret, *image, *states;
    json_t *metadata;
    usec_t created_since_usec;
    int health, is_moving, outcome;
    uint64_t incident, rollout; /* 0 for any */
    Digest kernel;
    Vector words;        /* of its name */
    bool *cohort_passes; /* by the cohort's id */

    /* Sandboxes with the same labels share one text, so its address is enough to remember the selector's verdict by. */
    struct {
        const char *labels;
        bool matches;
    } verdicts[VERDICTS_KEPT];
} Filters;

static void filters_done(Filters *filters) {
    strings_done(&filters->words);
    json_decref(filters->metadata);
    free(filters->cohort_passes);
}

static bool passes(const char *filter, const char *value) {
    return !filter || streq(filter, value);
}

static bool had_outcome(const Sandbox *sandbox, const char *outcome) {
    return streq(outcome, "failed") ? sandbox->progress.is_blamed
                                    : streq(outcome, carry_names[sandbox->reported.carry]);
}

static bool has_labels(Filters *filters, const char *labels) {
    typeof(*filters->verdicts) *verdict = &filters->verdicts[(uintptr_t)labels % VERDICTS_KEPT];

    if (TAKE_VALUE(verdict->labels, labels) != labels)
        verdict->matches = selector_matches(filters->selector, labels);
    return verdict->matches;
}

static bool is_listed(const Sandbox *sandbox, void *userdata) {
    Filters *filters = userdata;

    return (!filters->selector || has_labels(filters, sandbox->settings.labels)) &&
           caller_sees(filters->caller, sandbox_owner(sandbox)) &&
           passes(filters->node, sandbox->placement.node_name) && passes(filters->channel, sandbox_channel(sandbox)) &&
           (!filters->states || list_contains(filters->states, name_sandbox_state(sandbox))) &&
           passes(filters->image, full_name_last_part(sandbox->settings.profile->image)) &&
           sandbox->created_usec >= filters->created_since_usec &&
           (filters->health < 0 || filters->health + 1 == (int)sandbox->reported.health) &&
           (filters->is_moving < 0 || filters->is_moving == sandbox_move_is_pending(sandbox)) &&
           (filters->incident == 0 || filters->incident == sandbox_incident(sandbox)) &&
           (filters->rollout == 0 || filters->rollout == sandbox->progress.rollout) &&
           (filters->outcome < 0 || had_outcome(sandbox, swap_outcome_names[filters->outcome])) &&
           (isempty(filters->kernel.hex) || sandbox_may_run(sandbox, filters->kernel.hex)) &&
           (!filters->secret || list_contains(sandbox->settings.profile->secrets, filters->secret)) &&
           (!filters->cohort_passes || (sandbox->cohort && filters->cohort_passes[sandbox->cohort->id])) &&
           sandbox_has_words(sandbox, &filters->words) &&
           (!filters->metadata || metadata_matches(sandbox->settings.metadata, filters->metadata));
}

static int read_states(Request *request, Filters *filters) {
    _cleanup_strings_ Vector states = list_split(request_query_text(request, "state"));
    bool are_known = states.count > 0;

    VECTOR_FOREACH(const char, state, &states)
        are_known &= name_lookup(shown_state_names, state) >= 0;

    filters->states = http_query(request->http, "state");
    return are_known ? 0 : MIN(request_query_choice(request, "state", shown_state_names), 0);
}

static int read_metadata(Request *request, Filters *filters) {
    const char *text = http_query(request->http, "metadata");

    if (text &&
        (json_parse("", text, strlen(text), &filters->metadata, NULL) < 0 || !json_is_object(filters->metadata)))
        return error_set(&request->error, -EINVAL, "\"metadata\" must be a JSON object, such as {\"user\":\"ada\"}");
    return 0;
}

static int read_choices(Request *request, Filters *filters) {
    int r;

    r = read_states(request, filters);
    if (r < 0)
        return r;

    r = request_query_filter(request, "health", health_names + 1, &filters->health);
    if (r < 0)
        return r;

    r = request_query_filter(request, "last_swap", swap_outcome_names, &filters->outcome);
    if (r < 0)
        return r;

    return request_query_filter(request, "moving", QUERY("false", "true"), &filters->is_moving);
}

static int read_filters(Request *request, Filters *filters) {
    const char *search;
    Secret *secret;
    int r;

    filters->caller = &request->caller;
    filters->selector = http_query(request->http, "selector");
    filters->node = http_query(request->http, "node");
    filters->channel = http_query(request->http, "channel");
    filters->secret = http_query(request->http, "secret");
    filters->image = http_query(request->http, "image");

    if (filters->selector && selector_check(filters->selector, &request->error) < 0)
        return -EINVAL;
    if (filters->secret &&
        secret_find(request->api->fleet, &request->caller, filters->secret, &secret, &request->error) < 0)
        return -ENOENT;

    r = read_choices(request, filters);
    if (r < 0)
        return r;

    r = read_metadata(request, filters);
    if (r < 0)
        return r;

    r = request_query_time(request, "created_since", &filters->created_since_usec);
    if (r < 0)
        return r;

    r = request_query_count(request, "incident", 1, UINT32_MAX, &filters->incident);
    if (r < 0)
        return r;

    r = request_query_count(request, "rollout", 1, UINT32_MAX, &filters->rollout);
    if (r < 0)
        return r;

    r = request_query_words(request, "search", &search);
    if (r < 0)
        return r;

    filters->words = words_split(text_or(search, ""));
    return request_query_kernel(request, "may_run", &filters->kernel);
}

/* By cohort, so that the list holds exactly those that the figures of exposure count. */
static bool *list_exposed_cohorts(const Census *census, const Vector *kernels) {
    bool *is_exposed = xcalloc(census->cohorts.count + 1, sizeof(bool));

    VECTOR_FOREACH(const Cohort, cohort, &census->cohorts)
        for (size_t i = 0; cohort->count > 0 && i < kernels->count; i++)
            is_exposed[cohort->id] |=
                streq(cohort->kernel, kernels->items[i]) || list_contains(cohort->other_kernels, kernels->items[i]);
    return is_exposed;
}

static bool has_filters(const Request *request) {
    for (const char *const *name = QUERY(FILTERS); *name; name++)
        if (http_query(request->http, *name))
            return true;
    return false;
}

static uint64_t find_marks(const Filters *filters) {
    _cleanup_json_ json_t *labels = filters->selector ? selector_pairs(filters->selector) : json_object();
    _cleanup_free_ char *label_text = must(json_dumps(labels, JSON_COMPACT)),
                        *metadata_text = filters->metadata ? must(json_dumps(filters->metadata, JSON_COMPACT)) : NULL;

    return marks_of(label_text) | marks_of(text_or(metadata_text, ""));
}

/* `exposed` has the digests of kernels, or is NULL for any. */
static int reply_with_list(Request *request, const Vector *exposed) {
    const Fleet *fleet = request->api->fleet;
    const char *named = http_query(request->http, "tenant");
    Tenant *tenant = caller_tenant(fleet, &request->caller);
    _cleanup_(filters_done) Filters filters = {0};
    int r;

    r = read_filters(request, &filters);
    if (r < 0)
        return r;

    if (named && tenant_find(fleet, &request->caller, named, &tenant, &request->error) < 0)
        return -ENOENT;
    if (exposed)
        filters.cohort_passes = list_exposed_cohorts(request->api->census, exposed);

    return request_reply_sandboxes(
        request, &(SandboxSearch){
                     .tenant = tenant,
                     .marks = find_marks(&filters),
                     .is_wanted = has_filters(request) || request->caller.role == ROLE_RUNNER ? is_listed : NULL,
                     .userdata = &filters,
                 });
}

typedef struct ExposureJob {
    BackgroundJob job;
    const char *subject; /* a CVE, a remedy, or ANY_CVE */
    History history;
    Vector exposed; /* digests */
} ExposureJob;

static bool has_open(const Judgements *judgements, const Cve *cve, int remedy) {
    uint64_t count = 0;

    if (cve)
        return verdict_is_open(judgements->items[cve->index].verdict);

    for (int each = 0; each < REMEDY_COUNT; each++)
        count += remedy < 0 || remedy == each ? judgements->open_by_remedy[each] : 0;
    return count > 0;
}

static int find_exposed_kernels(BackgroundJob *job) {
    ExposureJob *asked = (ExposureJob *)job;
    int remedy = name_lookup(remedy_names, asked->subject), r;
    Advisor *advisor = job->request->api->advisor;
    Error *error = &job->request->error;
    const Knowledge *knowledge;
    const Cve *cve = NULL;

    r = advisor_knowledge(advisor, &knowledge, error);
    if (r < 0)
        return r;

    if (remedy < 0 && !streq(asked->subject, ANY_CVE))
        r = knowledge_find(knowledge, asked->subject, &cve, error);
    else if (!knowledge->has_records)
        r = error_set(error, -EBUSY, "there are no CNA records, so what is open is not known; see `refit feed add`");
    if (r < 0)
        return r;

    ARRAY_FOREACH(kernel, asked->history.kernels, asked->history.kernel_count) {
        r = advisor_judgements(advisor, kernel->kernel->digest, &kernel->judgements, error);
        if (r < 0)
            return r;

        if (has_open(kernel->judgements, cve, remedy))
            vector_push(&asked->exposed, kernel->kernel->digest);
    }
    return 0;
}

static int reply_with_exposed(BackgroundJob *job) {
    return reply_with_list(job->request, &((ExposureJob *)job)->exposed);
}

static void release(BackgroundJob *job) {
    history_done(&((ExposureJob *)job)->history);
    vector_done(&((ExposureJob *)job)->exposed);
}

static int list_sandboxes(Request *request) {
    ExposureJob asked = {
        .job = {.request = request, .run = find_exposed_kernels, .finish = reply_with_exposed, .release = release},
        .subject = http_query(request->http, "exposed_to"),
    };

    if (!asked.subject)
        return reply_with_list(request, NULL);

    asked.history = history_of_kernels(request->api->fleet);
    return job_submit(xmemdup(&asked, sizeof(asked)));
}

const Route sandbox_list_routes[] = {
    {"GET", "/v1/sandboxes", MAY_READ_OWN, list_sandboxes, QUERY(PAGING, "count", "order", "tenant", FILTERS),
     .is_bulk = true},
    {0},
};
