/* Coverage and latency. */
#include "common/text.h"
#include "coordinator/api/api.h"
#include "coordinator/coverage/timeline.h"
#include "coordinator/fleet/channels.h"
#include "coordinator/rollout/rollouts.h"
#include "kernel-builds/triage/report.h"

static json_t *list_vmm_shares(const Census *census, uint64_t total) {
    _cleanup_json_ json_t *by_digest = json_object();
    json_t *list = json_array();

    VECTOR_FOREACH(const Cohort, cohort, &census->cohorts) {
        json_t *share = json_object_get(by_digest, cohort->vmm_digest);
        uint64_t count = json_count_at(share, "sandboxes") + cohort->count;

        if (cohort->count == 0 || isempty(cohort->kernel))
            continue;

        if (!share) {
            share = JSON_OBJECT({"digest", json_text(cohort->vmm_digest)}, {"version", json_text(cohort->vmm)});
            json_array_append(list, share);
            json_object_set_new(by_digest, cohort->vmm_digest, share);
        }
        json_object_update_new(share,
                               JSON_OBJECT({"sandboxes", json_count(count)}, {"percent", json_percent(count, total)}));
    }
    return list;
}

static int show_kernel_shares(Request *request) {
    const Api *api = request->api;
    _cleanup_vector_ Vector kernels = map_values(&api->fleet->kernels);
    json_t *list = json_array();
    uint64_t total = 0;

    VECTOR_FOREACH(const Cohort, cohort, &api->census->cohorts)
        total += isempty(cohort->kernel) ? 0 : cohort->count;

    VECTOR_FOREACH(const Kernel, kernel, &kernels) {
        uint64_t count = 0;

        VECTOR_FOREACH(const Cohort, cohort, &api->census->cohorts)
            count += streq(cohort->kernel, kernel->digest) ? cohort->count : 0;
        if (count > 0)
            json_array_append_new(list, json_build("{ss so so so}", "digest", kernel->digest, "release",
                                                   json_text(kernel->release), "sandboxes", json_count(count),
                                                   "percent", json_percent(count, total)));
    }
    return request_reply(
        request, 200,
        JSON_OBJECT({"total", json_count(total)}, {"kernels", list}, {"vmms", list_vmm_shares(api->census, total)}));
}

typedef struct Question {
    Errand errand;
    History history;
    StartClock clock;
    Digest from, to; /* a rollout's, if it is about one */

    const Knowledge *knowledge;
} Question;

static void question_release(Errand *errand) {
    history_done(&((Question *)errand)->history);
}

static int gather_verdicts(Question *question) {
    Request *request = question->errand.request;
    int r = advisor_knowledge(request->api->advisor, &question->knowledge, &request->error);

    for (size_t i = 0; r >= 0 && i < question->history.kernel_count; i++) {
        JudgedKernel *kernel = &question->history.kernels[i];

        r = advisor_judgements(request->api->advisor, kernel->kernel->digest, &kernel->judgements, &request->error);
    }
    return r;
}

static json_t *list_warnings(const Question *question) {
    json_t *warnings = json_array();

    for (size_t i = 0; i < question->history.kernel_count; i++)
        triage_add_warnings(question->knowledge, question->history.kernels[i].judgements, now_realtime(), warnings);
    return warnings;
}

static int answer_for_cve(Errand *errand) {
    Question *question = (Question *)errand;
    const Cve *cve;
    int r;

    r = gather_verdicts(question);
    if (r >= 0)
        r = knowledge_find(question->knowledge, errand->request->parameter, &cve, &errand->request->error);
    if (r < 0)
        return r;

    errand->reply = timeline_describe(&question->history, question->knowledge, cve, question->clock, &(bool){false});
    json_object_set_new(errand->reply, "warnings", list_warnings(question));
    return 0;
}

static bool is_open_on(const JudgedKernel *kernel, const Cve *cve) {
    return kernel && verdict_is_open(kernel->judgements->items[cve->index].verdict);
}

static bool is_of_interest(const Question *question, const Cve *cve) {
    const History *history = &question->history;

    if (!isempty(question->to.hex))
        return is_open_on(history_kernel(history, question->from.hex), cve) &&
               !is_open_on(history_kernel(history, question->to.hex), cve);

    for (size_t i = 0; i < history->kernel_count; i++)
        if (is_open_on(&history->kernels[i], cve))
            return true;
    return false;
}

static int answer_for_all(Errand *errand) {
    Question *question = (Question *)errand;
    json_t *cves;
    int r;

    r = gather_verdicts(question);
    if (r < 0)
        return r;

    cves = json_array();
    VECTOR_FOREACH(const Cve, cve, &question->knowledge->cves) {
        _cleanup_json_ json_t *timeline = NULL;
        bool was_exposed;

        if (!is_of_interest(question, cve))
            continue;

        timeline = timeline_describe(&question->history, question->knowledge, cve, question->clock, &was_exposed);
        if (was_exposed || !isempty(question->to.hex))
            json_array_append(cves, timeline);
    }

    errand->reply = json_build("{ss so so}", "clock", start_clock_names[question->clock], "warnings",
                               list_warnings(question), "cves", cves);
    return 0;
}

static int ask(Request *request, int (*answer)(Errand *)) {
    const char *channel = http_query(request->http, "channel"), *reference = http_query(request->http, "rollout");
    int clock = request_query_choice(request, "clock", start_clock_names), r = clock;
    Question question = {{request, answer, question_release}, .clock = (StartClock)clock};
    Rollout *rollout = NULL;

    if (r >= 0 && channel)
        r = channel_find(request->api->fleet, channel, &(Channel *){NULL}, &request->error);
    if (r >= 0 && reference)
        r = rollout_find(request->api->fleet, reference, &rollout, &request->error);
    if (r < 0)
        return r;

    if (rollout) {
        STRING_COPY(question.from.hex, rollout->from_kernel);
        STRING_COPY(question.to.hex, rollout->to_kernel);
    }
    question.history = history_copy(request->api->census, channel ?: rollout ? rollout->channel : NULL);
    return request_ask_advisor(xmemdup(&question, sizeof(question)));
}

static int show_cve_coverage(Request *request) {
    return ask(request, answer_for_cve);
}

static int show_latency(Request *request) {
    return ask(request, answer_for_all);
}

const Route coverage_routes[] = {
    {"GET", "/v1/coverage", FOR_VIEWERS, show_kernel_shares},
    {"GET", "/v1/coverage/*", FOR_VIEWERS, show_cve_coverage, QUERY("clock", "channel")},
    {"GET", "/v1/latency", FOR_VIEWERS, show_latency, QUERY("clock", "channel", "rollout")},
    {0},
};
