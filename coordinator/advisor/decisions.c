#include "coordinator/advisor/decisions.h"

#include "coordinator/kernels/kernels.h"
#include "lib/base/text.h"

typedef struct DecisionJob {
    Fleet *fleet;
    Advisor *advisor;
    PendingCall *call;
    DecisionRequest request;
    Digest kernel;

    Decision *decision;
    int result;
} DecisionJob;

/* A decision that leaves an earlier one's verdict or priority standing also keeps its reason. */
static char *join_reasons(const DecisionRequest *request, const Judgement *current, const Judgement *by_evidence) {
    const Decision *earlier = current->has_lapsed ? NULL : current->decision;

    if (earlier && ((request->verdict < 0 && earlier->verdict != by_evidence->verdict) ||
                    (request->priority < 0 && earlier->priority != by_evidence->assessment.priority)))
        return xasprintf("%s; earlier, by %s: %.*s", request->reason, earlier->author, 3 * DECISION_REASON_MAX,
                         earlier->reason);
    return xstrdup(request->reason);
}

static int make_decision(DecisionJob *job, Error *error) {
    _cleanup_(judgement_done) Judgement by_evidence = {0}, current = {0};
    _cleanup_(subject_done) Subject subject = {0};
    const DecisionRequest *request = &job->request;
    const char *token = job->call->caller->name;
    const Knowledge *knowledge;
    const Cve *cve;
    int r;

    r = advisor_knowledge(job->advisor, &knowledge, error);
    if (r < 0)
        return r;

    r = knowledge_find(knowledge, request->cve, &cve, error);
    if (r < 0)
        return r;

    r = advisor_read_subject(job->kernel.hex, &subject, error);
    if (r < 0)
        return r;

    by_evidence = judge_by_evidence(knowledge, cve, &subject);
    current = judge(knowledge, cve, &subject);
    job->decision = new0(Decision);
    *job->decision = (Decision){
        .id = decision_id(cve, &subject, &by_evidence),
        .cve = xstrdup(cve->id),
        .basis = by_evidence.verdict,
        .verdict = request->verdict < 0 ? current.verdict : (Verdict)request->verdict,
        .priority = request->priority < 0 ? current.assessment.priority : (Priority)request->priority,
        .reason = text_disarm(join_reasons(request, &current, &by_evidence)),
        .author = text_disarm(xstrdup(isempty(request->author) ? token : request->author)),

    };
    return 0;
}

static void run_decision(void *userdata) {
    DecisionJob *job = userdata;

    job->result = make_decision(job, job->call->error);
}

void decision_enter(Fleet *fleet, const Caller *caller, Decision *decision) {
    Decision *old = map_get(&fleet->decisions, decision->id);

    string_replace(&decision->token, caller->name);
    decision->time_usec = fleet_now(fleet).realtime;
    fleet_add(fleet, RECORD_DECISION, decision);
    decision_free(old);
    caller_audit(fleet, caller, decision->cve);
}

static void finish_decision(void *userdata) {
    _cleanup_free_ DecisionJob *job = userdata;

    if (job->result >= 0)
        decision_enter(job->fleet, job->call->caller, job->decision);
    call_finish(job->call, job->result, NULL);
}

static int check_request(const DecisionRequest *request, Error *error) {
    if (request->verdict < 0 && request->priority < 0)
        return error_set(error, -EINVAL, "a decision needs a verdict, a priority or both");
    if (request->verdict == VERDICT_REJECTED)
        return argument_error(error, "verdict", "cannot be rejected: only the CNA withdraws");
    if (request->reason[strspn(request->reason, " \t\r\n")] == '\0')
        return argument_error(error, "reason", "must say why");
    return 0;
}

int cve_decide(Fleet *fleet, Advisor *advisor, const DecisionRequest *request, PendingCall *call) {
    const Channel *stable = map_get(&fleet->channels, DEFAULT_CHANNEL);
    DecisionJob job = {.fleet = fleet, .advisor = advisor, .call = call, .request = *request};
    Kernel *kernel;
    int r;

    r = caller_check(call->caller, MAY_OPERATE, call->error);
    if (r < 0)
        return r;

    r = check_request(request, call->error);
    if (r < 0)
        return r;

    if (!request->kernel && isempty(stable->kernel))
        return error_set(call->error, -EBUSY, "a decision is made on a kernel's evidence, and channel stable has none");

    r = kernel_find(fleet, text_or(request->kernel, stable->kernel), &kernel, call->error);
    if (r < 0)
        return r;

    STRING_COPY(job.kernel.hex, kernel->digest);
    advisor_submit(advisor, run_decision, finish_decision, xmemdup(&job, sizeof(job)));
    return 0;
}

int cve_withdraw_decisions(Fleet *fleet, const Caller *caller, const char *cve, Error *error) {
    _cleanup_vector_ Vector decisions = map_values(&fleet->decisions);
    bool has_withdrawn = false;
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(Decision, decision, &decisions)
        if (strcasecmp(decision->cve, cve) == 0) {
            fleet_delete(fleet, RECORD_DECISION, decision);
            has_withdrawn = true;
        }
    if (has_withdrawn)
        caller_audit(fleet, caller, cve);
    return 0;
}
