/* Planning a rollout, and starting one. */
#include "coordinator/api/arguments.h"
#include "coordinator/api/describe.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/rollout/forecast.h"
#include "coordinator/rollout/proposal.h"
#include "coordinator/rollout/rollouts.h"
#include "coordinator/rollout/windows.h"
#include "lib/base/text.h"

#define SHARE_LENGTH_MAX 16

typedef struct ProposalBody {
    RolloutRequest wanted;
    Vector windows;
} ProposalBody;

#define TERM(key, type, member, ...) \
    { key, type, offsetof(ProposalBody, wanted.terms.member), __VA_ARGS__ }

static const Field fields[] = {
    {"kernel", FIELD_TEXT, offsetof(ProposalBody, wanted.kernel)},
    {"windows", FIELD_LIST, offsetof(ProposalBody, windows), .max = WINDOW_LENGTH_MAX},
    TERM("allow_reopen", FIELD_BOOL, may_reopen),
    {"retry", FIELD_BOOL, offsetof(ProposalBody, wanted.may_retry)},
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
    TERM("cold", FIELD_BOOL, is_cold),
    TERM("auto_rollback", FIELD_BOOL, rolls_back),
    {0},
};

static void proposal_body_done(ProposalBody *body) {
    vector_done(&body->windows);
}

static json_t *describe_plan(const Fleet *fleet, const Proposal *proposal) {
    Forecast forecast = rollout_forecast(fleet, proposal->rollout, clock_now());
    json_t *waves = json_array();

    ARRAY_FOREACH(wave, forecast.waves, forecast.wave_count)
        json_array_append_new(waves,
                              JSON_OBJECT({"wave", json_count(json_array_size(waves) + 1)},
                                          {"sandboxes", json_count(wave->sandboxes)}, {"busy", json_count(wave->busy)},
                                          {"nodes", json_count(wave->nodes)}, {"starts", json_time(wave->starts_usec)},
                                          {"ends", json_time(wave->ends_usec)}));

    return JSON_OBJECT(
        {"terms", describe_rollout_terms(fleet, proposal->rollout)}, {"waves", waves},
        {"total", json_count(forecast.total)}, {"to_move", json_count(forecast.behind)},
        {"on_silent_nodes", json_count(forecast.out_of_reach)}, {"move_seconds", json_seconds(forecast.move_usec)},
        {"move_is_measured", json_boolean(forecast.is_measured)},
        {"expected_seconds", json_seconds(forecast.expected_usec)},
        {"longest_seconds", json_seconds(forecast.longest_usec)},
        {"closes", json_or_null(json_incref(proposal->closes))}, {"opens", json_or_null(json_incref(proposal->opens))},
        {"refusal", json_text(proposal->refusal)}, {"warnings", json_incref(proposal->warnings)});
}

static int render_plan(Request *request, int result, const void *proposal) {
    return request_reply(request, 200, describe_plan(request->api->fleet, proposal));
}

static int render_started(Request *request, int result, const void *outcome) {
    const Proposal *proposal = outcome;

    return request_reply(request, 201, describe_rollout(request->api->fleet, proposal->rollout));
}

static int propose(Request *request, bool only_plans, Renderer render) {
    _cleanup_(rollout_freep) Rollout *defaults = rollout_draft();
    _cleanup_(proposal_body_done) ProposalBody body = {.wanted = {.terms = *defaults, .only_plans = only_plans}};
    _cleanup_free_ char *windows = NULL;
    Rollout *terms = &body.wanted.terms;
    Api *api = request->api;
    int r;

    r = request_read_body(request, fields, &body);
    if (r < 0)
        return r;

    r = windows_join(&body.windows, &windows, &request->error);
    if (r < 0)
        return r;

    if (json_is_integer(json_at(request->body.root, "max_per_group")) && isempty(terms->group_label))
        return error_set(&request->error, -EINVAL, "a cap for each group needs the label that makes the groups");

    terms->windows = json_is_array(json_at(request->body.root, "windows")) ? windows : api->windows;
    return rollout_propose(api->census, api->advisor, &body.wanted, request_await(request, render));
}

static int plan(Request *request) {
    return propose(request, true, render_plan);
}

static int start(Request *request) {
    return propose(request, false, render_started);
}

const Route plan_routes[] = {
    {"POST", "/v1/rollout-plans", MAY_READ_FLEET, plan, .is_bulk = true},
    {"POST", "/v1/rollouts", MAY_OPERATE, start},
    {0},
};
