#include "coordinator/advisor/import.h"

#include "coordinator/advisor/decisions.h"
#include "kernel-builds/triage/vex.h"
#include "lib/base/text.h"

typedef struct ImportJob {
    Fleet *fleet;
    Advisor *advisor;
    PendingCall *call;
    const char *path;
    Digest kernel;

    VexImport import;
    int result;
} ImportJob;

static int read_document(ImportJob *job, Error *error) {
    _cleanup_(subject_done) Subject subject = {0};
    const Knowledge *knowledge;
    int r;

    r = advisor_knowledge(job->advisor, &knowledge, error);
    if (r < 0)
        return r;

    r = advisor_read_subject(job->kernel.hex, &subject, error);
    if (r < 0)
        return r;

    r = vex_read(job->path, knowledge, &subject, &job->import, error);
    if (r < 0)
        return error_prefix(error, r, "nothing was imported");
    return 0;
}

static void run_import(void *userdata) {
    ImportJob *job = userdata;

    job->result = read_document(job, job->call->error);
}

/* Takes `decision`. An import lowers no priority, and dismisses nothing that a person has kept open since. */
static void enter_unless_overruled(ImportJob *job, Decision *decision, json_t *decided) {
    const Decision *old = map_get(&job->fleet->decisions, decision->id);

    if (old && old->time_usec > decision->time_usec && verdict_is_open(old->verdict) &&
        !verdict_is_open(decision->verdict)) {
        job->import.overruled++;
        decision_free(decision);
        return;
    }

    if (old)
        decision->priority = MAX(decision->priority, old->priority);
    json_array_append_new(decided, json_text(decision->cve));
    decision_enter(job->fleet, job->call->caller, decision);
}

static void finish_import(void *userdata) {
    _cleanup_free_ ImportJob *job = userdata;
    _cleanup_vector_ Vector decisions = map_values(&job->import.decisions);
    _cleanup_json_ json_t *outcome = JSON_OBJECT({"decided", json_array()}, {"warnings", json_array()});

    map_done(&job->import.decisions);
    VECTOR_FOREACH(Decision, decision, &decisions)
        enter_unless_overruled(job, decision, json_at(outcome, "decided"));

    vex_add_warnings(&job->import, json_at(outcome, "warnings"));
    call_finish(job->call, job->result, outcome);
}

int decisions_import(Fleet *fleet, Advisor *advisor, const char *path, const Kernel *kernel, PendingCall *call) {
    ImportJob job = {.fleet = fleet, .advisor = advisor, .call = call, .path = path};
    int r;

    r = caller_check(call->caller, MAY_OPERATE, call->error);
    if (r < 0)
        return r;

    STRING_COPY(job.kernel.hex, kernel->digest);
    advisor_submit(advisor, run_import, finish_import, xmemdup(&job, sizeof(job)));
    return 0;
}
