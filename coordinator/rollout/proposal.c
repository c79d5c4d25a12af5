#include "coordinator/rollout/proposal.h"

#include "coordinator/kernels/kernels.h"
#include "coordinator/rollout/rollouts.h"
#include "kernel-builds/triage/report.h"
#include "lib/base/text.h"

typedef struct Comparison {
    Fleet *fleet;
    Advisor *advisor;
    PendingCall *call;
    bool may_retry, only_plans;
    Vector leaving; /* the digests of the kernels that the rollout would replace */

    Proposal proposal;
    size_t reopened_count;
    char reopened[CVE_ID_SIZE]; /* the first */
} Comparison;

static void add_leaving(Comparison *comparison, const char *digest) {
    if (!isempty(digest) && !streq(digest, comparison->proposal.rollout->to_kernel) &&
        !strings_contain(&comparison->leaving, digest))
        strings_add(&comparison->leaving, digest);
}

/* A verdict of not-built that becomes review undoes no fix: upstream has only moved or deleted the code. And a fix that
 * upstream has reverted is missing from every later release, so to refuse would end all updates. */
static void compare_cve(Comparison *comparison, const Cve *cve, const Judgement *after, const Vector *before) {
    bool is_open = verdict_is_open(after->verdict), changes = false, undoes_fix = false;

    VECTOR_FOREACH(const Judgements, judgements, before) {
        Verdict verdict = judgements->items[cve->index].verdict;

        changes |= verdict_is_open(verdict) != is_open;
        undoes_fix |= (verdict == VERDICT_FIXED && is_open && !after->is_reverted_upstream) ||
                      (verdict == VERDICT_NOT_BUILT && after->verdict == VERDICT_AFFECTED);
    }

    if (changes)
        json_array_append_new(is_open ? comparison->proposal.opens : comparison->proposal.closes,
                              describe_judgement(cve, after));
    if (undoes_fix && comparison->reopened_count++ == 0)
        STRING_COPY(comparison->reopened, cve->id);
}

/* A feed that is missing or broken must not keep a fix from the fleet. */
static int judge_kernels(Comparison *comparison, Error *error) {
    Advisor *advisor = comparison->advisor;
    _cleanup_vector_ Vector before = {0};
    const Knowledge *knowledge;
    const Judgements *after;
    int r;

    r = advisor_knowledge(advisor, &knowledge, error);
    if (r < 0)
        return r;

    r = advisor_judgements(advisor, comparison->proposal.rollout->to_kernel, &after, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(const char, digest, &comparison->leaving) {
        const Judgements *judgements;

        r = advisor_judgements(advisor, digest, &judgements, error);
        if (r < 0)
            return r;

        vector_push(&before, judgements);
    }

    comparison->proposal.closes = json_array();
    comparison->proposal.opens = json_array();
    VECTOR_FOREACH(const Cve, cve, &knowledge->cves)
        compare_cve(comparison, cve, &after->items[cve->index], &before);
    triage_add_warnings(knowledge, after, now_realtime(), comparison->proposal.warnings);
    return 0;
}

static void compare_kernels(void *userdata) {
    Comparison *comparison = userdata;
    Error error;

    if (judge_kernels(comparison, &error) < 0)
        json_array_append_new(comparison->proposal.warnings,
                              json_sprintf("Which CVEs it closes is unknown: %s", text_disarm(error.message)));
}

/* Most fixes have no CVE yet when they are released, so an older version is a way back whatever the feeds say. */
static const char *name_newer_kernel(const Fleet *fleet, const Comparison *comparison) {
    const Kernel *target = map_get(&fleet->kernels, comparison->proposal.rollout->to_kernel);
    KernelVersion to = {0}, from = {0};

    kernel_version_parse(target->version, &to);
    VECTOR_FOREACH(const char, digest, &comparison->leaving) {
        const Kernel *kernel = map_get(&fleet->kernels, digest);

        if (!kernel)
            return "a kernel that this coordinator lacks";
        if (kernel_version_parse(kernel->version, &from) == 0 && kernel_version_compare(from, to) > 0)
            return kernel->release;
    }
    return NULL;
}

static int check_allowed(const Fleet *fleet, const Comparison *comparison, Error *error) {
    const Rollout *condemner = rollout_that_condemned(fleet, comparison->proposal.rollout->to_kernel);
    const char *newer = name_newer_kernel(fleet, comparison);

    if (condemner && !comparison->may_retry && !comparison->proposal.rollout->keeps_kernels)
        return error_set(error, -EBUSY, "rollout %" PRIu64 " found this kernel bad (%.700s); --retry tries it again",
                         condemner->id, isempty(condemner->cause) ? condemner->detail : condemner->cause);
    if (comparison->reopened_count > 0 && !comparison->proposal.rollout->may_reopen)
        return error_set(error, -EBUSY, "it would reopen %zu %s, such as %s; that needs --allow-reopen",
                         comparison->reopened_count, plural(comparison->reopened_count, "CVE", "CVEs"),
                         comparison->reopened);
    if (newer && !comparison->proposal.rollout->may_reopen)
        return error_set(error, -EBUSY, "it would go back from %s and undo its fixes; that needs --allow-reopen",
                         newer);
    return 0;
}

/* The draft is prepared again, because the fleet may have changed while the advisor worked. */
static int plan_or_start(Comparison *comparison) {
    Rollout *draft = comparison->proposal.rollout;
    Error *error = comparison->call->error;
    int r;

    r = rollout_prepare(comparison->fleet, draft, error);
    if (r < 0)
        return r;

    r = check_allowed(comparison->fleet, comparison, error);
    if (comparison->only_plans) {
        comparison->proposal.refusal = r < 0 ? error->message : NULL;
        return 0;
    }
    if (r < 0)
        return r;

    return rollout_start(comparison->fleet, comparison->call->caller, draft, error);
}

static void finish_comparison(void *userdata) {
    _cleanup_free_ Comparison *comparison = userdata;
    Proposal *proposal = &comparison->proposal;
    int r = plan_or_start(comparison);

    call_finish(comparison->call, r, proposal);

    if (r < 0 || comparison->only_plans)
        record_free(RECORD_ROLLOUT, proposal->rollout);
    strings_done(&comparison->leaving);
    json_decref(proposal->closes);
    json_decref(proposal->opens);
    json_decref(proposal->warnings);
}

static int make_draft(const Fleet *fleet, const RolloutRequest *request, Rollout **ret, Error *error) {
    _cleanup_(rollout_freep) Rollout *draft = record_copy(RECORD_ROLLOUT, &request->terms);
    Kernel *kernel;
    int r;

    if (!request->kernel && !draft->is_for_vmm)
        return error_set(error, -EINVAL, "a rollout needs a kernel, or must be for the VMM");

    draft->keeps_kernels = !request->kernel;
    if (request->kernel) {
        r = kernel_find(fleet, request->kernel, &kernel, error);
        if (r < 0)
            return r;

        string_replace(&draft->to_kernel, kernel->digest);
    }

    r = rollout_prepare(fleet, draft, error);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(draft);
    return 0;
}

int rollout_propose(const Census *census, Advisor *advisor, const RolloutRequest *request, PendingCall *call) {
    Comparison *comparison;
    const Channel *channel;
    Rollout *draft = NULL;
    int r;

    r = caller_check(call->caller, request->only_plans ? MAY_READ_FLEET : MAY_OPERATE, call->error);
    if (r < 0)
        return r;

    r = make_draft(census->fleet, request, &draft, call->error);
    if (r < 0)
        return r;

    comparison = new0(Comparison);
    *comparison = (Comparison){
        .fleet = census->fleet,
        .advisor = advisor,
        .call = call,
        .may_retry = request->may_retry,
        .only_plans = request->only_plans,
        .proposal = {.rollout = draft, .warnings = json_array()},
    };

    channel = map_get(&census->fleet->channels, draft->channel);
    add_leaving(comparison, channel->kernel);
    add_leaving(comparison, channel->newer_kernel);
    VECTOR_FOREACH(const Cohort, cohort, &census->cohorts)
        if (cohort->count > 0 && streq(cohort->channel, draft->channel) && !draft->keeps_kernels)
            add_leaving(comparison, cohort->kernel);

    advisor_submit(advisor, compare_kernels, finish_comparison, comparison);
    return 0;
}
