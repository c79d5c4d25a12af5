/* Sandboxes. A change is answered once it is stored; the sandbox's state then shows its node catching up. */
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/api/sandbox-description.h"
#include "coordinator/fleet/amendment.h"
#include "coordinator/fleet/creation.h"
#include "coordinator/fleet/labels.h"
#include "coordinator/fleet/orders.h"
#include "coordinator/fleet/relocations.h"
#include "lib/client/full-name.h"
#include "lib/machine/workload.h"

#define LIFETIME_USEC_MAX (3650 * USEC_PER_DAY)
#define IDLE_USEC_MIN (5 * USEC_PER_SEC)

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

static int check_idle(Request *request, usec_t idle) {
    if (idle > 0 && idle < IDLE_USEC_MIN)
        return document_error(&request->body, "idle_seconds", &request->error, "must be 0 for never, or at least %s",
                              FORMAT_DURATION(IDLE_USEC_MIN));
    return 0;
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
    {"tenant", FIELD_NAME, offsetof(CreateBody, wanted.tenant)},
    {"image", FIELD_TEXT, offsetof(CreateBody, wanted.image), .max = FULL_NAME_LENGTH_MAX},
    {"channel", FIELD_NAME, offsetof(CreateBody, wanted.channel)},
    {"policy", FIELD_NAME, offsetof(CreateBody, wanted.policy)},
    MACHINE_SETTINGS(SETTING_FIELD) /* each ends with a comma */
    {"labels", FIELD_MAPPING, offsetof(CreateBody, wanted.labels), .max = LABEL_VALUE_MAX},
    {"ttl_seconds", FIELD_SECONDS, offsetof(CreateBody, wanted.lifetime_usec), .max = LIFETIME_USEC_MAX},
    {"on_expiry", FIELD_CHOICE, offsetof(CreateBody, wanted.expiry), .choices = expiry_names},
    {"wake_seconds", FIELD_SECONDS, offsetof(CreateBody, wanted.wake_usec), .max = LIFETIME_USEC_MAX},
    {"metadata", FIELD_MAPPING, offsetof(CreateBody, wanted.metadata), .max = METADATA_SIZE_MAX},
    {"network", FIELD_OBJECT, offsetof(CreateBody, wanted.network)},
    {"ports", FIELD_CHOICE, offsetof(CreateBody, wanted.ports), .choices = port_access_names},
    {"port_host", FIELD_TEXT, offsetof(CreateBody, wanted.port_host), .max = HOST_NAME_SIZE},
    {"secrets", FIELD_LIST, offsetof(CreateBody, wanted.secrets), .max = NAME_LENGTH_MAX},
    {"cold", FIELD_BOOL, offsetof(CreateBody, wanted.is_cold)},
    {"idle_seconds", FIELD_SECONDS, offsetof(CreateBody, wanted.idle_usec), .max = LIFETIME_USEC_MAX},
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

    r = check_idle(request, body.wanted.idle_usec);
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
    bool is_cold;
    usec_t idle_usec, wake_usec;
    Expiry expiry;
    PortAccess ports;
} UpdateBody;

static void update_body_done(UpdateBody *body) {
    vector_done(&body->wanted.removed_labels);
    vector_done(&body->wanted.secrets);
    vector_done(&body->wanted.removed_secrets);
}

static const Field update_fields[] = {
    {"channel", FIELD_NAME, offsetof(UpdateBody, wanted.channel)},
    {"allow_reopen", FIELD_BOOL, offsetof(UpdateBody, wanted.may_reopen)},
    {"cold", FIELD_BOOL, offsetof(UpdateBody, is_cold)},
    {"idle_seconds", FIELD_SECONDS, offsetof(UpdateBody, idle_usec), .max = LIFETIME_USEC_MAX},
    {"policy", FIELD_NAME, offsetof(UpdateBody, wanted.policy)},
    {"labels", FIELD_MAPPING, offsetof(UpdateBody, wanted.labels), .max = LABEL_VALUE_MAX},
    {"add_secrets", FIELD_LIST, offsetof(UpdateBody, wanted.secrets), .max = NAME_LENGTH_MAX},
    {"budget", FIELD_OBJECT, offsetof(UpdateBody, budgets.sandbox)},
    {"task_budget", FIELD_OBJECT, offsetof(UpdateBody, budgets.task)},
    {"remove_secrets", FIELD_LIST, offsetof(UpdateBody, wanted.removed_secrets), .max = NAME_LENGTH_MAX},
    {"remove_labels", FIELD_LIST, offsetof(UpdateBody, wanted.removed_labels), .max = NAME_LENGTH_MAX},
    {"ttl_seconds", FIELD_SECONDS, offsetof(UpdateBody, wanted.lifetime_usec), .max = LIFETIME_USEC_MAX},
    {"on_expiry", FIELD_CHOICE, offsetof(UpdateBody, expiry), .choices = expiry_names},
    {"wake_seconds", FIELD_SECONDS, offsetof(UpdateBody, wake_usec), .max = LIFETIME_USEC_MAX},
    {"network", FIELD_OBJECT, offsetof(UpdateBody, wanted.network)},
    {"ports", FIELD_CHOICE, offsetof(UpdateBody, ports), .choices = port_access_names},
    {0},
};

static void point_to_given(UpdateBody *body, const json_t *given) {
    body->wanted.is_cold = json_is_boolean(json_at(given, "cold")) ? &body->is_cold : NULL;
    body->wanted.idle_usec = json_is_number(json_at(given, "idle_seconds")) ? &body->idle_usec : NULL;
    body->wanted.wake_usec = json_is_number(json_at(given, "wake_seconds")) ? &body->wake_usec : NULL;
    body->wanted.expiry = json_is_string(json_at(given, "on_expiry")) ? &body->expiry : NULL;
    body->wanted.ports = json_is_string(json_at(given, "ports")) ? &body->ports : NULL;
}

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

    r = check_idle(request, body.idle_usec);
    if (r < 0)
        return r;

    point_to_given(&body, request->body.root);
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

static int pause_sandbox(Request *request) {
    return change_sandbox(request, sandbox_pause);
}

static int resume(Request *request) {
    return change_sandbox(request, sandbox_resume);
}

typedef struct ForkBody {
    ForkRequest wanted;
    Budgets budgets;
} ForkBody;

static int fork_sandbox(Request *request) {
    static const Field fields[] = {
        {"name", FIELD_NAME, offsetof(ForkBody, wanted.name)},
        {"ttl_seconds", FIELD_SECONDS, offsetof(ForkBody, wanted.lifetime_usec), .max = LIFETIME_USEC_MAX},
        {"budget", FIELD_OBJECT, offsetof(ForkBody, budgets.sandbox)},
        {"task_budget", FIELD_OBJECT, offsetof(ForkBody, budgets.task)},
        {0},
    };
    Sandbox *original, *sandbox;
    ForkBody body = {0};
    int r;

    r = request_read_body(request, fields, &body);
    if (r < 0)
        return r;

    r = sandbox_find(request->api->fleet, &request->caller, request->parameter, &original, &request->error);
    if (r < 0)
        return r;

    body.wanted.budget = original->settings.profile->budget;
    body.wanted.task_budget = original->settings.profile->task_budget;
    r = read_budgets(request, &body.budgets, &body.wanted.budget, &body.wanted.task_budget);
    if (r < 0)
        return r;

    r = sandbox_fork(request->api->fleet, &request->caller, original, &body.wanted, &sandbox, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 201, describe_sandbox(request, sandbox));
}

static int move(Request *request) {
    static const Field fields[] = {
        {"to", FIELD_NAME, offsetof(RelocationRequest, target)},
        {"allow_cold", FIELD_BOOL, offsetof(RelocationRequest, may_go_cold)},
        {0},
    };
    RelocationRequest wanted = {.drain_usec = DEFAULT_DRAIN_USEC};
    Sandbox *sandbox;
    int r;

    r = request_read_body(request, fields, &wanted);
    if (r < 0)
        return r;

    r = sandbox_find(request->api->fleet, &request->caller, request->parameter, &sandbox, &request->error);
    if (r < 0)
        return r;

    r = sandbox_relocate(request->api->fleet, &request->caller, sandbox, &wanted, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 202, describe_sandbox(request, sandbox));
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
    {"POST", "/v1/sandboxes", MAY_RUN, create_sandbox},
    {"GET", "/v1/sandboxes/*", MAY_READ_OWN, show},
    {"PATCH", "/v1/sandboxes/*", MAY_RUN, update},
    {"DELETE", "/v1/sandboxes/*", MAY_RUN, remove_sandbox},
    {"POST", "/v1/sandboxes/*/start", MAY_RUN, start},
    {"POST", "/v1/sandboxes/*/stop", MAY_RUN, stop},
    {"POST", "/v1/sandboxes/*/reboot", MAY_RUN, reboot},
    {"POST", "/v1/sandboxes/*/pause", MAY_RUN, pause_sandbox},
    {"POST", "/v1/sandboxes/*/resume", MAY_RUN, resume},
    {"POST", "/v1/sandboxes/*/fork", MAY_RUN, fork_sandbox},
    {"POST", "/v1/sandboxes/*/hold", MAY_RUN, hold},
    {"POST", "/v1/sandboxes/*/move", MAY_OPERATE, move},
    {0},
};
