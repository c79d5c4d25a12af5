/* Triage of a published kernel, or of a node's own. */
#include "coordinator/api/arguments.h"
#include "coordinator/api/job.h"
#include "coordinator/api/routes.h"
#include "coordinator/fleet/nodes.h"
#include "coordinator/kernels/kernels.h"
#include "kernel-builds/triage/advice.h"
#include "kernel-builds/triage/by-option.h"
#include "kernel-builds/triage/report.h"
#include "lib/base/text.h"

#define LISTING_PARAMETERS "all", "summary", "since", "verdict", "priority", "remedy", "search", "offset", "limit"

typedef struct Triage {
    BackgroundJob job;
    Digest kernel, against;
    KernelVersion host_version;
    bool by_option;
    ReportRequest report;
} Triage;

static int rank_kernels_options(Triage *triage, const Knowledge *knowledge, const Judgements *judgements,
                                Error *error) {
    _cleanup_(subject_done) Subject subject = {0};
    int r;

    r = advisor_read_subject(triage->kernel.hex, &subject, error);
    if (r < 0)
        return r;

    return rank_options(knowledge, judgements, &subject, &triage->report.options, error);
}

static int run_triage(BackgroundJob *job) {
    Triage *triage = (Triage *)job;
    Advisor *advisor = job->request->api->advisor;
    Error *error = &job->request->error;
    const Judgements *judgements;
    const Knowledge *knowledge;
    int r;

    r = advisor_knowledge(advisor, &knowledge, error);
    if (r < 0)
        return r;

    r = advisor_judgements(advisor, triage->kernel.hex, &judgements, error);
    if (r < 0)
        return r;

    if (!isempty(triage->against.hex)) {
        r = advisor_judgements(advisor, triage->against.hex, &triage->report.against, error);
        if (r < 0)
            return r;
    }
    if (triage->by_option) {
        r = rank_kernels_options(triage, knowledge, judgements, error);
        if (r < 0)
            return r;
    }

    job->reply = triage_report(knowledge, judgements, &triage->report);
    return 0;
}

static int run_host_triage(BackgroundJob *job) {
    Triage *triage = (Triage *)job;
    _cleanup_(judgements_done) Judgements judgements = {0};
    const Knowledge *knowledge;
    int r = advisor_knowledge(job->request->api->advisor, &knowledge, &job->request->error);

    if (r < 0)
        return r;

    judgements = judge_all(knowledge, &(Subject){.version = triage->host_version});
    job->reply = triage_report(knowledge, &judgements, &triage->report);
    json_object_set_new(job->reply, "approximate", json_true());
    json_array_append_new(json_at(job->reply, "warnings"),
                          json_text("This is approximate. A host's kernel is judged by its version alone, so neither "
                                    "its configuration nor its distribution's own fixes count."));
    return 0;
}

static int read_listing(Request *request, ReportRequest *report) {
    bool all = false, summary = false;
    int r;

    r = request_query_flag(request, "all", &all);
    if (r < 0)
        return r;

    r = request_query_flag(request, "summary", &summary);
    if (r < 0)
        return r;

    if (summary)
        report->listing = LIST_NONE;
    else
        report->listing = all ? LIST_ALL : LIST_OPEN;
    r = request_query_words(request, "search", &report->search);
    if (r < 0)
        return r;

    r = request_query_count(request, "offset", 0, UINT32_MAX, &report->offset);
    if (r < 0)
        return r;

    r = request_query_count(request, "limit", 1, UINT32_MAX, &report->limit);
    if (r < 0)
        return r;

    report->now = now_realtime();

    r = report_read_filters(http_query(request->http, "verdict"), http_query(request->http, "priority"),
                            http_query(request->http, "remedy"), report, &request->error);
    if (r < 0)
        return r;

    return request_query_time(request, "since", &report->since_usec);
}

static int show_host_triage(Request *request) {
    Triage triage = {.job = {.request = request, .run = run_host_triage}};
    Node *node;
    int r;

    r = read_listing(request, &triage.report);
    if (r < 0)
        return r;

    r = node_find(request->api->fleet, request->parameter, &node, &request->error);
    if (r < 0)
        return r;

    if (kernel_version_parse_release(node->host_kernel_version, &triage.host_version) < 0)
        return error_set(&request->error, -EBUSY, "node %s has not named a version of its kernel", node->name);
    return job_submit(xmemdup(&triage, sizeof(triage)));
}

static int find_digest(Request *request, const char *reference, Digest *ret) {
    Kernel *kernel;
    int r;

    r = kernel_find(request->api->fleet, reference, &kernel, &request->error);
    if (r < 0)
        return r;

    STRING_COPY(ret->hex, kernel->digest);
    return 0;
}

static int show_triage(Request *request) {
    Triage triage = {.job = {.request = request, .run = run_triage}};
    const char *against = http_query(request->http, "against");
    int r;

    r = read_listing(request, &triage.report);
    if (r < 0)
        return r;

    r = request_query_flag(request, "by_option", &triage.by_option);
    if (r < 0)
        return r;

    r = find_digest(request, request->parameter, &triage.kernel);
    if (r < 0)
        return r;

    if (against) {
        r = find_digest(request, against, &triage.against);
        if (r < 0)
            return r;
    }
    return job_submit(xmemdup(&triage, sizeof(triage)));
}

static int run_advice(BackgroundJob *job) {
    _cleanup_(subject_done) Subject subject = {0};
    const char *digest = ((Triage *)job)->kernel.hex;
    Advisor *advisor = job->request->api->advisor;
    Error *error = &job->request->error;
    const Judgements *judgements;
    const Knowledge *knowledge;
    int r;

    r = advisor_knowledge(advisor, &knowledge, error);
    if (r < 0)
        return r;

    r = advisor_judgements(advisor, digest, &judgements, error);
    if (r < 0)
        return r;

    r = advisor_read_subject(digest, &subject, error);
    if (r < 0)
        return r;

    return advise(knowledge, &subject, judgements, now_realtime(), &job->reply, error);
}

static int show_advice(Request *request) {
    Triage triage = {.job = {.request = request, .run = run_advice}};
    int r;

    r = find_digest(request, request->parameter, &triage.kernel);
    if (r < 0)
        return r;

    return job_submit(xmemdup(&triage, sizeof(triage)));
}

const Route triage_routes[] = {
    {"GET", "/v1/kernels/*/advice", MAY_READ_FLEET, show_advice, .is_bulk = true},
    {"GET", "/v1/kernels/*/triage", MAY_READ_FLEET, show_triage, QUERY(LISTING_PARAMETERS, "against", "by_option"),
     .is_bulk = true},
    {"GET", "/v1/nodes/*/triage", MAY_READ_FLEET, show_host_triage, QUERY(LISTING_PARAMETERS), .is_bulk = true},
    {0},
};
