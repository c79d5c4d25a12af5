#include "coordinator/coverage/containments.h"

#include "coordinator/fleet/containment.h"
#include "coordinator/fleet/policies.h"
#include "lib/base/text.h"

typedef struct ContainmentJob {
    Deadlines *deadlines;
    PendingCall *call;
    char cve[CVE_ID_SIZE];
    const char *policy;
    int result;
} ContainmentJob;

static void finish_call(void *call) {
    call_finish(call, 0, NULL);
}

static void check_cve_is_known(void *userdata) {
    ContainmentJob *job = userdata;
    const Knowledge *knowledge;
    const Cve *cve;

    job->result = advisor_knowledge(job->deadlines->advisor, &knowledge, job->call->error);
    if (job->result >= 0)
        job->result = knowledge_find(knowledge, job->cve, &cve, job->call->error);
}

static int add_order(Fleet *fleet, const ContainmentJob *job) {
    Containment *old = map_get(&fleet->containments, job->cve), *containment;

    if (!old && fleet->containments.count >= CONTAINMENTS_MAX)
        return error_set(job->call->error, -EBUSY, "%d CVEs are contained, which is the limit", CONTAINMENTS_MAX);

    containment = record_new(RECORD_CONTAINMENT);
    string_replace(&containment->cve, job->cve);
    string_replace(&containment->policy, job->policy);
    string_replace(&containment->author, job->call->caller->name);
    containment->ordered_usec = fleet_now(fleet).realtime;
    fleet_add(fleet, RECORD_CONTAINMENT, containment);
    record_free(RECORD_CONTAINMENT, old);
    caller_audit(fleet, job->call->caller, job->cve);
    return 0;
}

static void finish_check(void *userdata) {
    _cleanup_free_ ContainmentJob *job = userdata;

    if (job->result >= 0)
        job->result = add_order(job->deadlines->census->fleet, job);

    if (job->result < 0)
        call_finish(job->call, job->result, NULL);
    else
        deadlines_review(job->deadlines, finish_call, job->call);
}

int cve_contain(Deadlines *deadlines, const char *cve, const char *policy, PendingCall *call) {
    const char *fallback = text_or(deadlines->rules->policy, NO_ACCESS_POLICY);
    ContainmentJob job = {.deadlines = deadlines, .call = call, .policy = text_or(policy, fallback)};
    StoredPolicy *stored;
    int r;

    r = caller_check(call->caller, MAY_OPERATE, call->error);
    if (r < 0)
        return r;

    r = cve_id_parse(cve, job.cve, call->error);
    if (r < 0)
        return r;

    if (policy && policy_find(deadlines->census->fleet, call->caller, policy, &stored, call->error) < 0)
        return -ENOENT;

    advisor_submit(deadlines->advisor, check_cve_is_known, finish_check, xmemdup(&job, sizeof(job)));
    return 0;
}

int cve_lift_containment(Deadlines *deadlines, const char *cve, PendingCall *call) {
    Fleet *fleet = deadlines->census->fleet;
    Containment *containment;
    char id[CVE_ID_SIZE];
    int r;

    r = caller_check(call->caller, MAY_OPERATE, call->error);
    if (r < 0)
        return r;

    r = cve_id_parse(cve, id, call->error);
    if (r < 0)
        return r;

    containment = map_get(&fleet->containments, id);
    if (!containment)
        return error_set(call->error, -ENOENT, "nobody has ordered %s contained", id);

    fleet_delete(fleet, RECORD_CONTAINMENT, containment);
    caller_audit(fleet, call->caller, id);
    deadlines_review(deadlines, finish_call, call);
    return 0;
}
