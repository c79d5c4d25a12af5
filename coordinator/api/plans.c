/* A rollout that is asked for: what it would do, and whether it may start. */
#include "coordinator/api/api.h"
#include "coordinator/fleet/channels.h"
#include "coordinator/rollout/forecast.h"
#include "coordinator/rollout/rollouts.h"
#include "coordinator/rollout/windows.h"
#include "kernel-builds/triage/report.h"
#include "lib/base/text.h"

#define SHARE_LENGTH_MAX 16

typedef struct Proposal {
    Errand errand;
    Rollout *draft;
    bool only_plans, may_retry;
    Vector leaving; /* the digests of the kernels that it would replace */

    json_t *closes, *opens, *warnings; /* the first two are NULL if the verdicts are unknown */
    size_t reopened_count;
    char reopened[CVE_ID_SIZE];
} Proposal;

typedef struct ProposalBody {
    Proposal proposal;
    Rollout terms; /* its texts point into the body */
    const char *kernel;
    Vector windows;
} ProposalBody;

#define TERM(key, type, member, ...) \
    { key, type, offsetof(ProposalBody, terms.member), __VA_ARGS__ }

static const Field fields[] = {
    {"kernel", FIELD_TEXT, offsetof(ProposalBody, kernel)},
    {"windows", FIELD_LIST, offsetof(ProposalBody, windows), .max = WINDOW_LENGTH_MAX},
    TERM("allow_reopen", FIELD_BOOL, may_reopen),
    {"retry", FIELD_BOOL, offsetof(ProposalBody, proposal.may_retry)},
    TERM("channel", FIELD_NAME, channel),
    TERM("vmm", FIELD_BOOL, is_for_vmm),
    TERM("waves", FIELD_TEXT, waves, .max = 256),
    TERM("max_unavailable", FIELD_TEXT, max_unavailable, .max = SHARE_LENGTH_MAX),
    TERM("max_failures", FIELD_TEXT, max_failures, .max = SHARE_LENGTH_MAX),
    TERM("max_per_node", FIELD_COUNT, max_per_node, .min = 1, .max = NODE_SANDBOXES_MAX),
    TERM("group_label", FIELD_NAME, group_label),
    TERM("max_per_group", FIELD_COUNT, max_per_group, .min = 1, .max = UINT32_MAX),
    TERM("soak_seconds", FIELD_SECONDS, soak_usec, .max = 7 * USEC_PER_DAY),
    TERM("drain_seconds", FIELD_SECONDS, drain_usec, .max = DRAIN_USEC_MAX),
    TERM("health_timeout_seconds", FIELD_SECONDS, health_timeout_usec, .min = USEC_PER_SEC, .max = USEC_PER_DAY),
    TERM("emergency", FIELD_BOOL, is_emergency),
    TERM("auto_rollback", FIELD_BOOL, rolls_back),
    {0},
};

static void proposal_body_done(ProposalBody *body) {
    vector_done(&body->windows);
}

static int read_draft(Request *request, ProposalBody *body) {
    _cleanup_free_ char *windows = NULL;
    Error *error = &request->error;
    Kernel *kernel = NULL;
    int r;

    r = request_read_body(request, fields, body) ?: windows_join(&body->windows, &windows, error);
    if (r >= 0 && body->kernel)
        r = kernel_find(request->api->fleet, body->kernel, &kernel, error);
    if (r < 0)
        return r;
    if (!kernel && !body->terms.is_for_vmm)
        return error_set(error, -EINVAL, "a rollout needs a kernel, or must be for the VMM");
    if (json_is_integer(json_at(request->body.root, "max_per_group")) && isempty(body->terms.group_label))
        return error_set(error, -EINVAL, "a cap for each group needs the label that makes the groups");

    body->terms.to_kernel = kernel ? kernel->digest : "";
    body->terms.keeps_kernels = !kernel;
    body->terms.author = request->caller.name;
    body->terms.windows = json_is_array(json_at(request->body.root, "windows")) ? windows : request->api->windows;
    body->proposal.draft = record_copy(RECORD_ROLLOUT, &body->terms);
    return 0;
}

static void add_leaving(Proposal *proposal, const char *digest) {
    if (!isempty(digest) && !streq(digest, proposal->draft->to_kernel) && !strings_contain(&proposal->leaving, digest))
        strings_add(&proposal->leaving, digest);
}

/* Code that was left out is in doubt once upstream moves or deletes it, and that undoes nothing. */
static void compare_cve(Proposal *proposal, const Cve *cve, const Judgement *after, const Vector *before) {
    bool is_open = verdict_is_open(after->verdict), changes = false, undoes_fix = false;

    VECTOR_FOREACH(const Judgements, judgements, before) {
        Verdict verdict = judgements->items[cve->index].verdict;

        changes |= verdict_is_open(verdict) != is_open;
        undoes_fix |= (verdict == VERDICT_FIXED && is_open) ||
                      (verdict == VERDICT_NOT_BUILT && after->verdict == VERDICT_AFFECTED);
    }

    if (changes)
        json_array_append_new(is_open ? proposal->opens : proposal->closes, describe_judgement(cve, after));
    if (undoes_fix && proposal->reopened_count++ == 0)
        STRING_COPY(proposal->reopened, cve->id);
}

/* A feed that is missing or broken must not keep a fix from the fleet. */
static int compare_kernels(Errand *errand) {
    Proposal *proposal = (Proposal *)errand;
    Advisor *advisor = errand->request->api->advisor;
    _cleanup_vector_ Vector before = {0};
    const Judgements *after, *judgements;
    const Knowledge *knowledge;
    Error error;
    int r;

    r = advisor_knowledge(advisor, &knowledge, &error);
    if (r >= 0)
        r = advisor_judgements(advisor, proposal->draft->to_kernel, &after, &error);
    VECTOR_FOREACH(const char, digest, &proposal->leaving)
        if (r >= 0 && (r = advisor_judgements(advisor, digest, &judgements, &error)) >= 0)
            vector_push(&before, judgements);
    if (r < 0) {
        json_array_append_new(proposal->warnings,
                              json_sprintf("Which CVEs it closes is unknown: %s", text_disarm(error.message)));
        return 0;
    }

    proposal->closes = json_array();
    proposal->opens = json_array();
    VECTOR_FOREACH(const Cve, cve, &knowledge->cves)
        compare_cve(proposal, cve, &after->items[cve->index], &before);
    triage_add_warnings(knowledge, after, now_realtime(), proposal->warnings);
    return 0;
}

/* Most fixes have no CVE yet when they are released, so an older version is a way back whatever the feeds say. */
static const char *name_newer_kernel(const Fleet *fleet, const Proposal *proposal) {
    const Kernel *target = map_get(&fleet->kernels, proposal->draft->to_kernel);
    KernelVersion to = {0}, from = {0};

    kernel_version_parse(target->version, &to);
    VECTOR_FOREACH(const char, digest, &proposal->leaving) {
        const Kernel *kernel = map_get(&fleet->kernels, digest);

        if (!kernel)
            return "a kernel that this coordinator lacks";
        if (kernel_version_parse(kernel->version, &from) == 0 && kernel_version_compare(from, to) > 0)
            return kernel->release;
    }
    return NULL;
}

static int check_allowed(const Fleet *fleet, const Proposal *proposal, Error *error) {
    const Rollout *condemner = rollout_that_condemned(fleet, proposal->draft->to_kernel);
    const char *newer = name_newer_kernel(fleet, proposal);

    if (condemner && !proposal->may_retry && !proposal->draft->keeps_kernels)
        return error_set(error, -EBUSY, "rollout %" PRIu64 " found this kernel bad (%.700s); --retry tries it again",
                         condemner->id, isempty(condemner->cause) ? condemner->detail : condemner->cause);
    if (proposal->reopened_count > 0 && !proposal->draft->may_reopen)
        return error_set(error, -EBUSY, "it would reopen %zu %s, such as %s; that needs --allow-reopen",
                         proposal->reopened_count, plural(proposal->reopened_count, "CVE", "CVEs"), proposal->reopened);
    if (newer && !proposal->draft->may_reopen)
        return error_set(error, -EBUSY, "it would go back from %s and undo its fixes; that needs --allow-reopen",
                         newer);
    return 0;
}

static json_t *describe_plan(const Fleet *fleet, const Proposal *proposal, const char *refusal) {
    Forecast forecast = rollout_forecast(fleet, proposal->draft, clock_now());
    json_t *waves = json_array();

    ARRAY_FOREACH(wave, forecast.waves, forecast.wave_count)
        json_array_append_new(waves,
                              JSON_OBJECT({"wave", json_count(json_array_size(waves) + 1)},
                                          {"sandboxes", json_count(wave->sandboxes)}, {"busy", json_count(wave->busy)},
                                          {"nodes", json_count(wave->nodes)}, {"starts", json_time(wave->starts_usec)},
                                          {"ends", json_time(wave->ends_usec)}));

    return JSON_OBJECT({"terms", describe_rollout_terms(fleet, proposal->draft)}, {"waves", waves},
                       {"total", json_count(forecast.total)}, {"to_move", json_count(forecast.behind)},
                       {"on_silent_nodes", json_count(forecast.out_of_reach)},
                       {"move_seconds", json_seconds(forecast.move_usec)},
                       {"move_is_measured", json_boolean(forecast.is_measured)},
                       {"expected_seconds", json_seconds(forecast.expected_usec)},
                       {"longest_seconds", json_seconds(forecast.longest_usec)},
                       {"closes", json_incref(proposal->closes) ?: json_null()},
                       {"opens", json_incref(proposal->opens) ?: json_null()}, {"refusal", json_text(refusal)},
                       {"warnings", json_incref(proposal->warnings)});
}

/* It is prepared again, because the fleet may have changed while the advisor worked. */
static int answer(Proposal *proposal) {
    Request *request = proposal->errand.request;
    Fleet *fleet = request->api->fleet;
    Rollout *rollout = proposal->draft;
    int r;

    r = rollout_prepare(fleet, rollout, &request->error);
    if (r < 0)
        return r;

    r = check_allowed(fleet, proposal, &request->error);
    if (proposal->only_plans)
        return request_reply(request, 200, describe_plan(fleet, proposal, r < 0 ? request->error.message : NULL));
    if (r < 0)
        return r;

    rollout_start(fleet, TAKE_PTR(proposal->draft), clock_now());
    return request_reply(request, 201, describe_rollout(fleet, rollout));
}

static int finish(Errand *errand) {
    Proposal *proposal = (Proposal *)errand;
    int r = answer(proposal);

    record_free(RECORD_ROLLOUT, proposal->draft);
    strings_done(&proposal->leaving);
    json_decref(proposal->closes);
    json_decref(proposal->opens);
    json_decref(proposal->warnings);
    return r;
}

static int propose(Request *request, bool only_plans) {
    _cleanup_(rollout_freep) Rollout *defaults = rollout_draft();
    _cleanup_(proposal_body_done)
        ProposalBody body = {{{request, compare_kernels, .finish = finish}, .only_plans = only_plans}, *defaults};
    Proposal *proposal = &body.proposal;
    int r;

    r = read_draft(request, &body) ?: rollout_prepare(request->api->fleet, proposal->draft, &request->error);
    if (r < 0) {
        record_free(RECORD_ROLLOUT, proposal->draft);
        return r;
    }

    add_leaving(proposal, proposal->draft->from_kernel);
    add_leaving(proposal,
                ((const Channel *)map_get(&request->api->fleet->channels, proposal->draft->channel))->newer_kernel);
    VECTOR_FOREACH(const Cohort, cohort, &request->api->census->cohorts)
        if (cohort->count > 0 && streq(cohort->channel, proposal->draft->channel) && !proposal->draft->keeps_kernels)
            add_leaving(proposal, cohort->kernel);

    proposal->warnings = json_array();
    return request_ask_advisor(xmemdup(proposal, sizeof(Proposal)));
}

static int plan(Request *request) {
    return propose(request, true);
}

static int start(Request *request) {
    return propose(request, false);
}

const Route plan_routes[] = {
    {"POST", "/v1/rollout-plans", FOR_VIEWERS, plan, .audit = AUDIT_OWN, .is_bulk = true},
    {"POST", "/v1/rollouts", FOR_OPERATORS, start},
    {0},
};
