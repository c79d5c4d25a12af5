#include "coordinator/api/study.h"

#include "coordinator/access/tenants.h"
#include "coordinator/api/arguments.h"
#include "coordinator/fleet/selector.h"
#include "kernel-builds/triage/report.h"
#include "lib/base/text.h"

void study_release(BackgroundJob *job) {
    history_done(&((StudyJob *)job)->study.history);
    json_decref(((StudyJob *)job)->feeds);
}

/* One that was removed still has a past. */
static int check_channel(Request *request, const char *channel) {
    VECTOR_FOREACH(const Cohort, cohort, &request->api->census->rollup.cohorts)
        if (streq(cohort->channel, channel))
            return 0;
    if (map_get(&request->api->fleet->channels, channel))
        return 0;
    return error_set(&request->error, -ENOENT, "there is no channel %.80s; see `refit channel list`", channel);
}

static int check_selector(Request *request, const char *selector) {
    _cleanup_strings_ Vector keys = {0};
    int r = selector_check(selector, &request->error);

    if (r < 0)
        return r;

    keys = selector_keys(selector);
    VECTOR_FOREACH(const char, key, &keys)
        if (!strings_contain(request->api->census->reporting_labels, key))
            return error_set(
                &request->error, -EINVAL,
                "history is not kept by the label %s; see reporting_labels in the coordinator's configuration", key);
    return 0;
}

static json_t *list_feeds(const Fleet *fleet) {
    _cleanup_vector_ Vector feeds = map_values(&fleet->feeds);
    json_t *list = json_array();

    VECTOR_FOREACH(const FeedSource, feed, &feeds)
        json_array_append_new(list,
                              JSON_OBJECT({"name", json_text(feed->name)}, {"revision", json_text(feed->revision)},
                                          {"as_of", json_time(feed->as_of_usec)}));
    return list;
}

/* A date names a whole day, so the period ends with that day's last millisecond. */
static int read_end(Request *request, usec_t *ret) {
    const char *text = http_query(request->http, "to");
    int r;

    r = request_query_time(request, "to", ret);
    if (r < 0)
        return r;

    if (text && !strchr(text, 'T'))
        *ret += USEC_PER_DAY - USEC_PER_MSEC;
    return 0;
}

static int read_period(Request *request, Study *study) {
    const Census *census = request->api->census;
    int r;

    r = request_query_time(request, "from", &study->from_usec);
    if (r < 0)
        return r;

    r = read_end(request, &study->to_usec);
    if (r < 0)
        return r;

    /* History never runs backwards, so after a clock was set back it is ahead of now. */
    study->to_usec = MIN(study->to_usec, MAX(now_realtime(), census->counted_usec));
    if (study->from_usec >= study->to_usec)
        return error_set(&request->error, -EINVAL, "the period must start before it ends, and before now");
    if (study->to_usec < census_began(census))
        return error_set(&request->error, -EINVAL, "the period ends before the fleet's first sandbox, at %.19sZ",
                         FORMAT_TIME(census_began(census)));
    return 0;
}

static uint64_t count_frozen(const Fleet *fleet, const Scope *scope) {
    uint64_t count = 0;

    MAP_FOREACH(const Sandbox, sandbox, &fleet->quarantined)
        count += sandbox->reported.state == SANDBOX_REPORT__STATE__FROZEN && sandbox->drill == 0 &&
                 (isempty(scope->tenant.hex) || streq(sandbox_owner(sandbox), scope->tenant.hex)) &&
                 (!scope->channel || streq(sandbox_channel(sandbox), scope->channel)) &&
                 (!scope->selector || selector_matches(scope->selector, sandbox->settings.labels));
    return count;
}

/* A runner's figures are always those of its own tenant. */
static int read_tenant(Request *request, Scope *scope) {
    const char *name = http_query(request->http, "tenant");
    Tenant *tenant = caller_tenant(request->api->fleet, &request->caller);

    if (name && tenant_find(request->api->fleet, &request->caller, name, &tenant, &request->error) < 0)
        return -ENOENT;

    STRING_COPY(scope->tenant.hex, tenant ? tenant->id : "");
    return 0;
}

int study_read(Request *request, Grain grain, int (*answer)(BackgroundJob *), StudyJob *asked) {
    Scope scope = {.channel = http_query(request->http, "channel"), .selector = http_query(request->http, "selector")};
    Study study = {.rules = request->api->deadlines->rules, .to_usec = UINT64_MAX};
    int r;

    r = request_query_choice(request, "clock", start_clock_names);
    if (r < 0)
        return r;

    study.clock = (StartClock)r;
    if (scope.channel && check_channel(request, scope.channel) < 0)
        return -ENOENT;
    if (scope.selector && check_selector(request, scope.selector) < 0)
        return -EINVAL;

    r = read_tenant(request, &scope);
    if (r < 0)
        return r;

    r = read_period(request, &study);
    if (r < 0)
        return r;

    if (scope.selector || !isempty(scope.tenant.hex))
        grain = GRAIN_FINE;
    study.history = history_copy(request->api->census, grain, study.to_usec);
    *asked = (StudyJob){
        .job = {.request = request, .run = answer, .release = study_release},
        .study = study,
        .scope = scope,
        .feeds = list_feeds(request->api->fleet),
        .frozen = count_frozen(request->api->fleet, &scope),
    };
    history_narrow(&asked->study.history, &scope);
    return 0;
}

int study_gather_verdicts(StudyJob *asked) {
    Request *request = asked->job.request;
    History *history = &asked->study.history;
    int r;

    r = advisor_knowledge(request->api->advisor, &asked->study.knowledge, &request->error);
    if (r < 0)
        return r;

    ARRAY_FOREACH(kernel, history->kernels, history->kernel_count) {
        r = advisor_judgements(request->api->advisor, kernel->kernel->digest, &kernel->judgements, &request->error);
        if (r < 0)
            return r;
    }
    return 0;
}

void study_add_basis(const StudyJob *asked, json_t *reply) {
    const Study *study = &asked->study;
    json_t *warnings = json_array();

    ARRAY_FOREACH(kernel, study->history.kernels, study->history.kernel_count)
        if (kernel->judgements)
            triage_add_warnings(study->knowledge, kernel->judgements, now_realtime(), warnings);

    json_object_update_new(reply, JSON_OBJECT({"from", json_time(study->from_usec)}, {"to", json_time(study->to_usec)},
                                              {"fleet_began", json_time(study->history.began_usec)},
                                              {"frozen", json_count(asked->frozen)},
                                              {"feeds", json_incref(asked->feeds)}, {"warnings", warnings}));
}
