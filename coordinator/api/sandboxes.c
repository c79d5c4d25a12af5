/* Sandboxes. A change is answered once it is stored; the sandbox's state then shows its node catching up. */
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/describe.h"
#include "coordinator/api/lists.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/fleet/amendment.h"
#include "coordinator/fleet/containment.h"
#include "coordinator/fleet/creation.h"
#include "coordinator/fleet/labels.h"
#include "coordinator/fleet/selector.h"
#include "coordinator/fleet/spec.h"
#include "coordinator/kernels/kernels.h"
#include "lib/base/text.h"
#include "lib/machine/workload.h"

#define LIFETIME_USEC_MAX (3650 * USEC_PER_DAY)

static const char *name_state(const Sandbox *sandbox) {
    if (sandbox->order.goal == SANDBOX_SPEC__GOAL__REMOVED)
        return "removing";
    if (sandbox_in_quarantine(sandbox) && sandbox->reported.state != SANDBOX_REPORT__STATE__FROZEN)
        return "freezing";
    return sandbox_state_names[sandbox_state(sandbox)];
}

static json_t *explain_state(const Sandbox *sandbox) {
    const char *unsupported = sandbox_find_unsupported(sandbox);

    if (sandbox->placement.node->service == NODE_QUARANTINED)
        return json_text("unconfirmed, because its node is in quarantine");
    if (node_is_silent(sandbox->placement.node, clock_now()))
        return json_text("its node is silent");
    if (sandbox_is_unconfirmed(sandbox))
        return json_text("unconfirmed since the restore; if this lasts, upgrade its node's agent");
    if (unsupported)
        return json_sprintf("its order waits, because its node's agent does not know \"%s\"; upgrade that",
                            unsupported);
    return json_text(sandbox_state(sandbox) == sandbox->reported.state ? sandbox->reported.detail : "");
}

static json_t *describe_sandbox(const Request *request, const void *record) {
    const Fleet *fleet = request->api->fleet;
    const Sandbox *sandbox = record;
    const SandboxReported *reported = &sandbox->reported;
    const Profile *profile = sandbox->settings.profile;
    const Node *node = sandbox->placement.node;
    const Kernel *contained = sandbox->narrowed_policy ? sandbox_contained_kernel(fleet, sandbox) : NULL;
    const SandboxSpend spend = sandbox->spend ? *sandbox->spend : (SandboxSpend){0};
    _cleanup_json_ json_t *workload = json_loads(sandbox->settings.workload, 0, NULL);
    _cleanup_strings_ Vector secrets = list_split(profile->secrets);
    bool is_moving = sandbox_move_is_pending(sandbox);
    json_t *description = JSON_OBJECT(
        {"name", json_text(sandbox->name)}, {"id", json_text(sandbox->id)}, {"state", json_text(name_state(sandbox))},
        {"detail", explain_state(sandbox)},
        {"incident", sandbox_in_quarantine(sandbox) ? json_count(sandbox_incident(sandbox)) : json_null()},
        {"health", reported->health == HEALTH__NO_PROBE ? json_null() : json_text(health_names[reported->health])},
        {"node", json_text(node->name)}, {"node_silent", json_boolean(node_is_silent(node, clock_now()))},
        {"accelerator", json_text(accelerator_names[node->accelerator])}, {"vmm", json_text(reported->vmm)},
        {"channel", json_text(profile->channel)}, {"image", json_text(profile->image)},
        {"policy", json_text(profile->policy)}, {"kernel", describe_kernel_briefly(fleet, reported->kernel)},
        {"moving_to", describe_kernel_briefly(fleet, is_moving ? sandbox->order.kernel : "")},
        {"move_error", json_text(is_moving ? "" : reported->move_error)},
        {"labels", json_or_null(json_loads(sandbox->settings.labels, 0, NULL))},
        {"command", json_or_null(json_incref(json_at(workload, WORKLOAD_COMMAND)))}, {"secrets", json_texts(&secrets)},
        {"budget", cost_describe(&profile->budget)}, {"task_budget", cost_describe(&profile->task_budget)},
        {"spent", spent_describe(&spend.total, spend.is_estimate)}, {"created", json_time(sandbox->created_usec)},
        {"expires", json_time(sandbox->settings.expires_usec)},
        {"held_until", json_time(sandbox->settings.held_until_usec)}, {"busy", json_boolean(reported->is_busy)},
        {"contained_for", json_text(contained ? contained->contained_for : "")});

    machine_settings_to_json(&profile->machine, description);
    return description;
}

typedef struct Filters {
    const Request *request;
    const char *selector, *state, *health, *node, *channel, *incident;
    const char *kernel; /* a digest */
} Filters;

static bool passes(const char *filter, const char *value) {
    return !filter || streq(filter, value);
}

static bool is_listed(const void *record, const void *userdata) {
    const Filters *filters = userdata;
    const Sandbox *sandbox = record;
    char incident[16] = "null";

    if (filters->incident && sandbox_in_quarantine(sandbox))
        snprintf(incident, sizeof(incident), "%" PRIu32, sandbox_incident(sandbox));
    return caller_sees(&filters->request->caller, sandbox_owner(sandbox)) &&
           passes(filters->node, sandbox->placement.node_name) && passes(filters->state, name_state(sandbox)) &&
           passes(filters->health, health_names[sandbox->reported.health]) &&
           passes(filters->channel, sandbox_channel(sandbox)) && passes(filters->incident, incident) &&
           (!filters->kernel || sandbox_may_run(sandbox, filters->kernel)) &&
           (!filters->selector || selector_matches(filters->selector, sandbox->settings.labels));
}

static int list_sandboxes(Request *request) {
    const HttpRequest *http = request->http;
    Filters filters = {
        .request = request,
        .selector = http_query(http, "selector"),
        .state = http_query(http, "state"),
        .health = http_query(http, "health"),
        .node = http_query(http, "node"),
        .channel = http_query(http, "channel"),
        .incident = http_query(http, "incident"),
    };
    Kernel *kernel;
    int r;

    if (filters.selector && selector_check(filters.selector, &request->error) < 0)
        return -EINVAL;
    if (http_query(http, "may_run")) {
        r = kernel_find(request->api->fleet, http_query(http, "may_run"), &kernel, &request->error);
        if (r < 0)
            return r;
        filters.kernel = kernel->digest;
    }

    return request_reply_long_list(request, "sandboxes", &request->api->fleet->sandboxes_by_name, is_listed, &filters,
                                   describe_sandbox);
}

/* The budgets of a body, which a table of their own reads. */
typedef struct Budgets {
    json_t *sandbox, *task;
} Budgets;

/* Changes only the limits that are given. */
static int read_budgets(Request *request, const Budgets *given, Cost *budget, Cost *task_budget) {
    int r;

    r = budget_read("the budget", given->sandbox, budget, &request->error);
    if (r < 0)
        return r;

    return budget_read("the task budget", given->task, task_budget, &request->error);
}

typedef struct CreateBody {
    SandboxRequest wanted;
    Budgets budgets;
} CreateBody;

static void create_body_done(CreateBody *body) {
    vector_done(&body->wanted.workload.command);
    vector_done(&body->wanted.workload.health);
    vector_done(&body->wanted.workload.pre_stop);
    vector_done(&body->wanted.secrets);
}

#define SETTING_FIELD(name, flag, unit, fallback, least, most, help) \
    {#name, FIELD_COUNT, offsetof(CreateBody, wanted.machine.name), .min = (least), .max = (most)},

static const Field create_fields[] = {
    {"name", FIELD_NAME, offsetof(CreateBody, wanted.name)},
    {"image", FIELD_NAME, offsetof(CreateBody, wanted.image)},
    {"channel", FIELD_NAME, offsetof(CreateBody, wanted.channel)},
    {"policy", FIELD_NAME, offsetof(CreateBody, wanted.policy)},
    MACHINE_SETTINGS(SETTING_FIELD) /* each ends with a comma */
    {"labels", FIELD_MAPPING, offsetof(CreateBody, wanted.labels), .max = LABEL_VALUE_MAX},
    {"ttl_seconds", FIELD_SECONDS, offsetof(CreateBody, wanted.lifetime_usec), .max = LIFETIME_USEC_MAX},
    {"secrets", FIELD_LIST, offsetof(CreateBody, wanted.secrets), .max = NAME_LENGTH_MAX},
    {"budget", FIELD_OBJECT, offsetof(CreateBody, budgets.sandbox)},
    {"task_budget", FIELD_OBJECT, offsetof(CreateBody, budgets.task)},
    {WORKLOAD_COMMAND, FIELD_LIST, offsetof(CreateBody, wanted.workload.command), .max = WORKLOAD_SIZE_MAX},
    {WORKLOAD_HEALTH, FIELD_LIST, offsetof(CreateBody, wanted.workload.health), .max = WORKLOAD_SIZE_MAX},
    {WORKLOAD_PRE_STOP, FIELD_LIST, offsetof(CreateBody, wanted.workload.pre_stop), .max = WORKLOAD_SIZE_MAX},
    {WORKLOAD_ENVIRONMENT, FIELD_MAPPING, offsetof(CreateBody, wanted.workload.environment), .max = WORKLOAD_SIZE_MAX},
    {0},
};

static int create_sandbox(Request *request) {
    _cleanup_(create_body_done) CreateBody body = {.wanted = sandbox_request_defaults()};
    Sandbox *sandbox;
    int r;

    r = request_read_body(request, create_fields, &body);
    if (r < 0)
        return r;

    r = read_budgets(request, &body.budgets, &body.wanted.budget, &body.wanted.task_budget);
    if (r < 0)
        return r;

    r = sandbox_create(request->api->fleet, &request->caller, &body.wanted, &sandbox, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, r > 0 ? 201 : 200, describe_sandbox(request, sandbox));
}

typedef struct UpdateBody {
    SandboxAmendment wanted;
    Budgets budgets;
} UpdateBody;

static void update_body_done(UpdateBody *body) {
    vector_done(&body->wanted.removed_labels);
    vector_done(&body->wanted.secrets);
    vector_done(&body->wanted.removed_secrets);
}

static const Field update_fields[] = {
    {"channel", FIELD_NAME, offsetof(UpdateBody, wanted.channel)},
    {"allow_reopen", FIELD_BOOL, offsetof(UpdateBody, wanted.may_reopen)},
    {"policy", FIELD_NAME, offsetof(UpdateBody, wanted.policy)},
    {"labels", FIELD_MAPPING, offsetof(UpdateBody, wanted.labels), .max = LABEL_VALUE_MAX},
    {"add_secrets", FIELD_LIST, offsetof(UpdateBody, wanted.secrets), .max = NAME_LENGTH_MAX},
    {"budget", FIELD_OBJECT, offsetof(UpdateBody, budgets.sandbox)},
    {"task_budget", FIELD_OBJECT, offsetof(UpdateBody, budgets.task)},
    {"remove_secrets", FIELD_LIST, offsetof(UpdateBody, wanted.removed_secrets), .max = NAME_LENGTH_MAX},
    {"remove_labels", FIELD_LIST, offsetof(UpdateBody, wanted.removed_labels), .max = NAME_LENGTH_MAX},
    {"ttl_seconds", FIELD_SECONDS, offsetof(UpdateBody, wanted.lifetime_usec), .max = LIFETIME_USEC_MAX},
    {0},
};

static int update(Request *request) {
    _cleanup_(update_body_done) UpdateBody body = {.wanted.lifetime_usec = LIFETIME_UNCHANGED};
    Cost budget, task_budget;
    Sandbox *sandbox;
    int r;

    r = request_read_body(request, update_fields, &body);
    if (r < 0)
        return r;

    r = sandbox_find(request->api->fleet, &request->caller, request->parameter, &sandbox, &request->error);
    if (r < 0)
        return r;

    budget = sandbox->settings.profile->budget;
    task_budget = sandbox->settings.profile->task_budget;
    r = read_budgets(request, &body.budgets, &budget, &task_budget);
    if (r < 0)
        return r;

    body.wanted.budget = &budget;
    body.wanted.task_budget = &task_budget;
    r = sandbox_amend(request->api->fleet, &request->caller, sandbox, &body.wanted, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_sandbox(request, sandbox));
}

static int show(Request *request) {
    Sandbox *sandbox;
    int r;

    r = sandbox_find(request->api->fleet, &request->caller, request->parameter, &sandbox, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_sandbox(request, sandbox));
}

static int change_sandbox(Request *request, int (*change)(Fleet *, const Caller *, Sandbox *, Error *)) {
    Sandbox *sandbox;
    int r;

    r = request_read_empty_body(request);
    if (r < 0)
        return r;

    r = sandbox_find(request->api->fleet, &request->caller, request->parameter, &sandbox, &request->error);
    if (r < 0)
        return r;

    r = change(request->api->fleet, &request->caller, sandbox, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 202, describe_sandbox(request, sandbox));
}

static int start(Request *request) {
    return change_sandbox(request, sandbox_start);
}

static int stop(Request *request) {
    return change_sandbox(request, sandbox_stop);
}

static int reboot(Request *request) {
    return change_sandbox(request, sandbox_reboot);
}

static int remove_sandbox(Request *request) {
    return change_sandbox(request, sandbox_remove);
}

static int hold(Request *request) {
    static const Field fields[] = {{"seconds", FIELD_SECONDS, .required = true, .max = DRAIN_USEC_MAX}, {0}};
    usec_t duration = 0;
    Sandbox *sandbox;
    int r;

    r = request_read_body(request, fields, &duration);
    if (r < 0)
        return r;

    r = sandbox_find(request->api->fleet, &request->caller, request->parameter, &sandbox, &request->error);
    if (r < 0)
        return r;

    r = sandbox_hold(request->api->fleet, &request->caller, sandbox, duration, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_sandbox(request, sandbox));
}

const Route sandbox_routes[] = {
    {"GET", "/v1/sandboxes", MAY_READ_OWN, list_sandboxes,
     QUERY(PAGING, "selector", "state", "health", "node", "channel", "incident", "may_run"), .is_bulk = true},
    {"POST", "/v1/sandboxes", MAY_RUN, create_sandbox},
    {"GET", "/v1/sandboxes/*", MAY_READ_OWN, show},
    {"PATCH", "/v1/sandboxes/*", MAY_RUN, update},
    {"DELETE", "/v1/sandboxes/*", MAY_RUN, remove_sandbox},
    {"POST", "/v1/sandboxes/*/start", MAY_RUN, start},
    {"POST", "/v1/sandboxes/*/stop", MAY_RUN, stop},
    {"POST", "/v1/sandboxes/*/reboot", MAY_RUN, reboot},
    {"POST", "/v1/sandboxes/*/hold", MAY_RUN, hold},
    {0},
};
