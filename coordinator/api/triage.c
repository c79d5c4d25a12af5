/* Triage of a published kernel. */
#include "common/text.h"
#include "coordinator/api/api.h"
#include "coordinator/fleet/channels.h"
#include "kernel-builds/triage/by-option.h"
#include "kernel-builds/triage/report.h"

typedef struct Triage {
    Errand errand;
    Digest kernel, against;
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

static int find_digest(Request *request, const char *reference, Digest *ret) {
    Kernel *kernel;
    int r = kernel_find(request->api->fleet, reference, &kernel, &request->error);

    if (r >= 0)
        STRING_COPY(ret->hex, kernel->digest);
    return r;
}

static int show_triage(Request *request) {
    Triage triage = {{request, run_triage}, .report.now = now_realtime()};
    const char *against = http_query(request->http, "against");
    bool all = false, summary = false;
    int r;

    r = request_query_flag(request, "all", &all);
    if (r >= 0)
        r = request_query_flag(request, "summary", &summary);
    if (r >= 0)
        r = request_query_flag(request, "by_option", &triage.by_option);
    if (r >= 0)
        r = request_query_time(request, "since", &triage.report.since_usec);
    if (r >= 0)
        r = find_digest(request, request->parameter, &triage.kernel);
    if (r >= 0 && against)
        r = find_digest(request, against, &triage.against);
    if (r < 0)
        return r;

    triage.report.listing = summary ? LIST_NONE : all ? LIST_ALL : LIST_OPEN;
    return request_ask_advisor(xmemdup(&triage, sizeof(triage)));
}

const Route triage_routes[] = {
    {"GET", "/v1/kernels/*/triage", FOR_VIEWERS, show_triage, QUERY("all", "summary", "since", "against", "by_option")},
    {0},
};
