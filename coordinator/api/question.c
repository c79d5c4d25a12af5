#include "coordinator/api/question.h"

#include "coordinator/fleet/selector.h"
#include "kernel-builds/triage/report.h"
#include "lib/base/text.h"

static void release(Errand *errand) {
    history_done(&((Question *)errand)->study.history);
    json_decref(((Question *)errand)->feeds);
}

/* One that was removed still has a past. */
static int check_channel(Request *request, const char *channel) {
    VECTOR_FOREACH(const Cohort, cohort, &request->api->census->cohorts)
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
    int r = request_query_time(request, "to", ret);

    if (r >= 0 && text && !strchr(text, 'T'))
        *ret += USEC_PER_DAY - USEC_PER_MSEC;
    return r;
}

int question_read(Request *request, int (*answer)(Errand *), Question *question) {
    const Census *census = request->api->census;
    Scope scope = {http_query(request->http, "channel"), http_query(request->http, "selector")};
    int clock = request_query_choice(request, "clock", start_clock_names), r = clock;
    usec_t from = 0, to = UINT64_MAX, now = now_realtime();

    if (r >= 0)
        r = request_query_time(request, "from", &from);
    if (r >= 0)
        r = read_end(request, &to);
    if (r >= 0 && scope.channel)
        r = check_channel(request, scope.channel);
    if (r >= 0 && scope.selector)
        r = check_selector(request, scope.selector);
    if (r < 0)
        return r;

    /* History never runs backwards, so after a clock was set back it is ahead of now. */
    to = MIN(to, MAX(now, census->counted_usec));
    if (from >= to)
        return error_set(&request->error, -EINVAL, "the period must start before it ends, and before now");
    if (to < census_began(census))
        return error_set(&request->error, -EINVAL, "the period ends before the fleet's first sandbox, at %.19sZ",
                         FORMAT_TIME(census_began(census)));

    *question =
        (Question){{request, answer, release},
                   {history_copy(census, to), NULL, request->api->deadlines->rules, (StartClock)clock, from, to},
                   scope,
                   list_feeds(request->api->fleet)};
    history_narrow(&question->study.history, &scope);

    MAP_FOREACH(const Sandbox, sandbox, &request->api->fleet->quarantined)
        question->frozen += sandbox->state == SANDBOX_REPORT__STATE__FROZEN && sandbox->drill == 0 &&
                            (!scope.channel || streq(sandbox->profile->channel, scope.channel)) &&
                            (!scope.selector || selector_matches(scope.selector, sandbox->labels));
    return 0;
}

int question_gather_verdicts(Question *question) {
    Request *request = question->errand.request;
    History *history = &question->study.history;
    int r = advisor_knowledge(request->api->advisor, &question->study.knowledge, &request->error);

    ARRAY_FOREACH(kernel, history->kernels, history->kernel_count)
        if (r >= 0)
            r = advisor_judgements(request->api->advisor, kernel->kernel->digest, &kernel->judgements, &request->error);
    return r;
}

void question_add_basis(const Question *question, json_t *reply) {
    const Study *study = &question->study;
    json_t *warnings = json_array();

    ARRAY_FOREACH(kernel, study->history.kernels, study->history.kernel_count)
        if (kernel->judgements)
            triage_add_warnings(study->knowledge, kernel->judgements, now_realtime(), warnings);

    json_object_update_new(reply, JSON_OBJECT({"from", json_time(study->from_usec)}, {"to", json_time(study->to_usec)},
                                              {"fleet_began", json_time(study->history.began_usec)},
                                              {"frozen", json_count(question->frozen)},
                                              {"feeds", json_incref(question->feeds)}, {"warnings", warnings}));
}
