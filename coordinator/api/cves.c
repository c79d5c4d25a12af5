/* One CVE: its evidence, what is added by hand, and people's decisions. A change is answered with the CVE as it
 * then stands. */
#include "coordinator/advisor/decisions.h"
#include "coordinator/advisor/import.h"
#include "coordinator/advisor/tracking.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/job.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/coverage/history.h"
#include "coordinator/kernels/kernels.h"
#include "kernel-builds/triage/report.h"
#include "kernel-builds/triage/vex.h"
#include "lib/base/text.h"

#define AUTHOR_LENGTH_MAX 200
#define FILE_LENGTH_MAX 256

typedef struct CveJob {
    BackgroundJob job;
    History history;
    char id[CVE_ID_SIZE];
} CveJob;

static void release_history(BackgroundJob *job) {
    history_done(&((CveJob *)job)->history);
}

static int run_show(BackgroundJob *job) {
    _cleanup_json_ json_t *described = NULL;
    Advisor *advisor = job->request->api->advisor;
    const CveJob *asked = (CveJob *)job;
    Error *error = &job->request->error;
    const Knowledge *knowledge;
    const Cve *cve;
    int r;

    r = advisor_knowledge(advisor, &knowledge, error);
    if (r < 0)
        return r;

    r = knowledge_find(knowledge, asked->id, &cve, error);
    if (r < 0)
        return r;

    described = describe_cve(cve);
    ARRAY_FOREACH(kernel, asked->history.kernels, asked->history.kernel_count) {
        const Judgements *judgements;

        r = advisor_judgements(advisor, kernel->kernel->digest, &judgements, error);
        if (r < 0)
            return r;

        describe_cve_on_kernel(described, knowledge, cve, judgements, now_realtime());
    }

    job->reply = TAKE_PTR(described);
    return 0;
}

static int answer_with_cve(Request *request, const char *text) {
    CveJob asked = {.job = {.request = request, .run = run_show, .release = release_history}};
    int r;

    r = cve_id_parse(text, asked.id, &request->error);
    if (r < 0)
        return r;

    asked.history = history_of_kernels(request->api->fleet);
    return job_submit(xmemdup(&asked, sizeof(asked)));
}

static int show_cve(Request *request) {
    return answer_with_cve(request, request->parameter);
}

static void cve_entry_done(CveEntry *entry) {
    vector_done(&entry->fixed);
    vector_done(&entry->files);
    vector_done(&entry->commits);
}

static int add_cve(Request *request) {
    static const Field fields[] = {
        {"id", FIELD_TEXT, offsetof(CveEntry, id), .required = true},
        {"title", FIELD_TEXT, offsetof(CveEntry, title), .max = TITLE_LENGTH_MAX},
        {"introduced", FIELD_TEXT, offsetof(CveEntry, introduced)},
        {"fixed", FIELD_LIST, offsetof(CveEntry, fixed), .max = KERNEL_VERSION_TEXT_SIZE},
        {"files", FIELD_LIST, offsetof(CveEntry, files), .max = FILE_LENGTH_MAX},
        {"commits", FIELD_LIST, offsetof(CveEntry, commits), .max = COMMIT_LENGTH},
        {"priority", FIELD_CHOICE, offsetof(CveEntry, priority), .choices = priority_names},
        {"disclosed", FIELD_TEXT, offsetof(CveEntry, disclosed)},
        {0},
    };
    _cleanup_(cve_entry_done) CveEntry entry = {.title = "", .priority = -1};
    int r;

    r = request_read_body(request, fields, &entry);
    if (r < 0)
        return r;

    r = cve_track(request->api->fleet, &request->caller, &entry, &request->error);
    if (r < 0)
        return r;

    return answer_with_cve(request, entry.id);
}

static int remove_cve(Request *request) {
    int r;

    r = cve_untrack(request->api->fleet, &request->caller, text_to_upper(request->parameter), &request->error);
    if (r < 0)
        return r;

    return request_reply_removed(request);
}

static int render_decided(Request *request, int result, const void *outcome) {
    return show_cve(request);
}

static int decide(Request *request) {
    static const Field fields[] = {
        {"verdict", FIELD_CHOICE, offsetof(DecisionRequest, verdict), .choices = verdict_names},
        {"priority", FIELD_CHOICE, offsetof(DecisionRequest, priority), .choices = priority_names},
        {"reason", FIELD_TEXT, offsetof(DecisionRequest, reason), .required = true, .max = DECISION_REASON_MAX},
        {"author", FIELD_TEXT, offsetof(DecisionRequest, author), .max = AUTHOR_LENGTH_MAX},
        {"kernel", FIELD_TEXT, offsetof(DecisionRequest, kernel)},
        {0},
    };
    DecisionRequest wanted = {.cve = request->parameter, .verdict = -1, .priority = -1};
    int r;

    r = request_read_body(request, fields, &wanted);
    if (r < 0)
        return r;

    return cve_decide(request->api->fleet, request->api->advisor, &wanted, request_await(request, render_decided));
}

static int withdraw_decisions(Request *request) {
    int r;

    r = cve_withdraw_decisions(request->api->fleet, &request->caller, request->parameter, &request->error);
    if (r < 0)
        return r;

    return show_cve(request);
}

static int render_imported(Request *request, int result, const void *outcome) {
    return request_reply(request, 200, json_deep_copy(outcome));
}

static int import_decisions(Request *request) {
    Kernel *kernel;
    int r;

    r = kernel_find(request->api->fleet, request->parameter, &kernel, &request->error);
    if (r < 0)
        return r;

    return decisions_import(request->api->fleet, request->api->advisor, http_body_path(request->http), kernel,
                            request_await(request, render_imported));
}

const Route cve_routes[] = {
    {"POST", "/v1/kernels/*/decisions", MAY_OPERATE, import_decisions, .upload_limit = VEX_SIZE_MAX},
    {"POST", "/v1/cves", MAY_OPERATE, add_cve},
    {"GET", "/v1/cves/*", MAY_READ_FLEET, show_cve, .is_bulk = true},
    {"DELETE", "/v1/cves/*", MAY_OPERATE, remove_cve},
    {"POST", "/v1/cves/*/decisions", MAY_OPERATE, decide},
    {"DELETE", "/v1/cves/*/decisions", MAY_OPERATE, withdraw_decisions},
    {0},
};
