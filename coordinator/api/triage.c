/* Triage of a published kernel, or of a node's own. */
#include "coordinator/api/api.h"
#include "coordinator/fleet/channels.h"
#include "coordinator/fleet/nodes.h"
#include "kernel-builds/triage/by-option.h"
#include "kernel-builds/triage/report.h"
#include "lib/base/text.h"

typedef struct Triage {
    Errand errand;
    Digest kernel, against;
    KernelVersion host_version;
    bool by_option;
    ReportRequest report;
} Triage;

static int run_triage(Errand *errand) {
    Triage *triage = (Triage *)errand;
    Advisor *advisor = errand->request->api->advisor;
    _cleanup_(subject_done) Subject subject = {0};
    Error *error = &errand->request->error;
    const Judgements *judgements;
    const Knowledge *knowledge;
    int r;

    r = advisor_knowledge(advisor, &knowledge, error);
    if (r >= 0)
        r = advisor_judgements(advisor, triage->kernel.hex, &judgements, error);
    if (r >= 0 && triage->against.hex[0])
        r = advisor_judgements(advisor, triage->against.hex, &triage->report.against, error);
    if (r >= 0 && triage->by_option && (r = advisor_read_subject(triage->kernel.hex, &subject, error)) >= 0)
        r = rank_options(knowledge, judgements, &subject, &triage->report.options, error);
    if (r >= 0)
        errand->reply = triage_report(knowledge, judgements, &triage->report);
    return r;
}

static int run_host_triage(Errand *errand) {
    Triage *triage = (Triage *)errand;
    _cleanup_(judgements_done) Judgements judgements = {0};
    const Knowledge *knowledge;
    int r = advisor_knowledge(errand->request->api->advisor, &knowledge, &errand->request->error);

    if (r < 0)
        return r;

    judgements = judge_all(knowledge, &(Subject){triage->host_version});
    errand->reply = triage_report(knowledge, &judgements, &triage->report);
    json_object_set_new(errand->reply, "approximate", json_true());
    json_array_append_new(json_at(errand->reply, "warnings"),
                          json_text("This is approximate. A host's kernel is judged by its version alone, so neither "
                                    "its configuration nor its distribution's own fixes count."));
    return 0;
}

static int read_listing(Request *request, ReportRequest *report) {
    bool all = false, summary = false;
    int r;

    r = request_query_flag(request, "all", &all);
    if (r >= 0)
        r = request_query_flag(request, "summary", &summary);
    if (r >= 0)
        r = request_query_time(request, "since", &report->since_usec);

    report->listing = summary ? LIST_NONE : all ? LIST_ALL : LIST_OPEN;
    report->now = now_realtime();
    return r;
}

static int show_host_triage(Request *request) {
    Triage triage = {{request, run_host_triage}};
    Node *node;
    int r;

    r = read_listing(request, &triage.report)
            ?: node_find(request->api->fleet, request->parameter, &node, &request->error);
    if (r != 0)
        return r;
    if (kernel_version_parse_release(node->host_kernel_version, &triage.host_version) < 0)
        return error_set(&request->error, -EBUSY, "node %s has not named a version of its kernel", node->name);
    return request_ask_advisor(xmemdup(&triage, sizeof(triage)));
}

static int find_digest(Request *request, const char *reference, Digest *ret) {
    Kernel *kernel;
    int r = kernel_find(request->api->fleet, reference, &kernel, &request->error);

    if (r >= 0)
        STRING_COPY(ret->hex, kernel->digest);
    return r;
}

static int show_triage(Request *request) {
    Triage triage = {{request, run_triage}};
    const char *against = http_query(request->http, "against");
    int r;

    r = read_listing(request, &triage.report);
    if (r >= 0)
        r = request_query_flag(request, "by_option", &triage.by_option);
    if (r >= 0)
        r = find_digest(request, request->parameter, &triage.kernel);
    if (r >= 0 && against)
        r = find_digest(request, against, &triage.against);
    return r < 0 ? r : request_ask_advisor(xmemdup(&triage, sizeof(triage)));
}

const Route triage_routes[] = {
    {"GET", "/v1/kernels/*/triage", FOR_VIEWERS, show_triage, QUERY("all", "summary", "since", "against", "by_option"),
     .is_bulk = true},
    {"GET", "/v1/nodes/*/triage", FOR_VIEWERS, show_host_triage, QUERY("all", "summary", "since"), .is_bulk = true},
    {0},
};
