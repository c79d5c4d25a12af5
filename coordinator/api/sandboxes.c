/* Sandboxes. A change is answered once it is stored; the sandbox's state then shows its node catching up. */
#include "coordinator/fleet/sandboxes.h"

#include "coordinator/api/api.h"
#include "coordinator/fleet/channels.h"
#include "coordinator/fleet/containment.h"
#include "coordinator/fleet/nodes.h"
#include "coordinator/fleet/policies.h"
#include "coordinator/fleet/profiles.h"
#include "coordinator/fleet/selector.h"
#include "lib/base/text.h"
#include "lib/machine/workload.h"

#define LABELS_MAX 32
#define LABEL_VALUE_MAX 255
#define LIFETIME_USEC_MAX (3650 * USEC_PER_DAY)

static bool is_visible(const Request *request, const Sandbox *sandbox) {
    return request->caller.role != ROLE_RUNNER || streq(sandbox->profile->owner, request->caller.id.hex);
}

int request_find_sandbox(Request *request, Sandbox **ret) {
    Sandbox *sandbox = map_get(&request->api->fleet->sandboxes_by_name, request->parameter);

    if (!sandbox || !is_visible(request, sandbox))
        return error_set(&request->error, -ENOENT, "there is no sandbox %.80s; see `refit sandbox list`",
                         request->parameter);

    *ret = sandbox;
    return 0;
}

static const char *name_state(const Sandbox *sandbox) {
    if (sandbox->goal == SANDBOX_SPEC__GOAL__REMOVED)
        return "removing";
    if (sandbox->incident > 0 && sandbox->state != SANDBOX_REPORT__STATE__FROZEN)
        return "freezing";
    return sandbox_state_names[sandbox_state(sandbox)];
}

static const char *explain_state(const Sandbox *sandbox, const Node *node) {
    if (node->service == NODE_QUARANTINED)
        return "unconfirmed, because its node is in quarantine";
    if (node_is_silent(node, clock_now()))
        return "its node is silent";
    if (sandbox_is_unconfirmed(sandbox))
        return "unconfirmed since the restore; if this lasts, upgrade its node's agent";
    return sandbox_state(sandbox) == sandbox->state ? sandbox->detail : "";
}

static json_t *describe_sandbox(const Request *request, const void *record) {
    const Fleet *fleet = request->api->fleet;
    const Sandbox *sandbox = record;
    const Node *node = sandbox->home;
    const Kernel *contained = sandbox->narrowed_policy ? sandbox_contained_kernel(fleet, sandbox) : NULL;
    bool moving = sandbox_move_is_pending(sandbox), silent = node_is_silent(node, clock_now());
    _cleanup_json_ json_t *workload = json_loads(sandbox->workload, 0, NULL);
    _cleanup_strings_ Vector secrets = list_split(sandbox->profile->secrets);

    return JSON_OBJECT(
        {"name", json_text(sandbox->name)}, {"id", json_text(sandbox->id)}, {"state", json_text(name_state(sandbox))},
        {"detail", json_text(explain_state(sandbox, node))},
        {"incident", sandbox->incident > 0 ? json_count(sandbox->incident) : json_null()},
        {"health", sandbox->health == HEALTH__NO_PROBE ? json_null() : json_text(health_names[sandbox->health])},
        {"node", json_text(sandbox->node)}, {"node_silent", json_boolean(silent)},
        {"accelerator", json_text(accelerator_names[node->accelerator])}, {"vmm", json_text(sandbox->vmm)},
        {"channel", json_text(sandbox->profile->channel)}, {"image", json_text(sandbox->profile->image)},
        {"policy", json_text(sandbox->profile->policy)}, {"kernel", describe_kernel_briefly(fleet, sandbox->kernel)},
        {"moving_to", describe_kernel_briefly(fleet, moving ? sandbox->ordered_kernel : "")},
        {"move_error", json_text(moving ? "" : sandbox->move_error)}, {"cpus", json_count(sandbox->profile->cpus)},
        {"memory_mib", json_count(sandbox->profile->memory_mib)}, {"disk_mib", json_count(sandbox->profile->disk_mib)},
        {"labels", json_loads(sandbox->labels, 0, NULL) ?: json_object()},
        {"command", json_incref(json_at(workload, WORKLOAD_COMMAND)) ?: json_null()}, {"secrets", json_texts(&secrets)},
        {"budget", cost_describe(&sandbox->profile->budget)},
        {"task_budget", cost_describe(&sandbox->profile->task_budget)},
        {"spent", spent_describe(&sandbox->spent, sandbox->spent_is_estimate)},
        {"created", json_time(sandbox->created_usec)}, {"expires", json_time(sandbox->expires_usec)},
        {"held_until", json_time(sandbox->held_until_usec)}, {"busy", json_boolean(sandbox->is_busy)},
        {"contained_for", json_text(contained ? contained->contained_for : "")});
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

    if (filters->incident && sandbox->incident > 0)
        snprintf(incident, sizeof(incident), "%" PRIu32, sandbox->incident);
    return is_visible(filters->request, sandbox) && passes(filters->node, sandbox->node) &&
           passes(filters->state, name_state(sandbox)) && passes(filters->health, health_names[sandbox->health]) &&
           passes(filters->channel, sandbox->profile->channel) && passes(filters->incident, incident) &&
           (!filters->kernel || sandbox_may_run(sandbox, filters->kernel)) &&
           (!filters->selector || selector_matches(filters->selector, sandbox->labels));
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

static int format_labels(Request *request, json_t *labels, char **ret) {
    const char *key;
    json_t *value;

    if (json_object_size(labels) > LABELS_MAX)
        return document_error(&request->body, "labels", &request->error, "has more than the limit of %d", LABELS_MAX);

    json_object_foreach(labels, key, value)
        if (!name_is_valid(key))
            return document_error(&request->body, "labels", &request->error, "must have keys of " NAME_RULE);

    *ret = labels ? must(json_dumps(labels, JSON_COMPACT | JSON_SORT_KEYS)) : xstrdup("{}");
    return 0;
}

typedef struct SandboxBody {
    SandboxRequest request;
    json_t *labels, *environment, *budget, *task_budget;
    Vector command, health, pre_stop, removed_labels, secrets, removed_secrets;
    char *all_secrets;
    bool may_reopen;
} SandboxBody;

static void sandbox_body_done(SandboxBody *body) {
    vector_done(&body->command);
    vector_done(&body->health);
    vector_done(&body->pre_stop);
    vector_done(&body->removed_labels);
    vector_done(&body->secrets);
    vector_done(&body->removed_secrets);
    free(body->all_secrets);
}

/* Changes what `body->request` has of secrets and budgets. */
static int read_allowance(Request *request, SandboxBody *body) {
    SandboxRequest *wanted = &body->request;
    int r =
        request_change_secrets(request, wanted->secrets, &body->secrets, &body->removed_secrets, &body->all_secrets);

    wanted->secrets = body->all_secrets;
    return r ?: budget_read("the budget", body->budget, &wanted->budget, &request->error)
             ?: budget_read("the task budget", body->task_budget, &wanted->task_budget, &request->error);
}

static int format_workload(Request *request, char **ret) {
    static const char *const keys[] = {WORKLOAD_COMMAND, WORKLOAD_HEALTH, WORKLOAD_PRE_STOP, WORKLOAD_ENVIRONMENT};
    _cleanup_json_ json_t *workload = json_object();

    ARRAY_FOREACH(key, keys, ELEMENTSOF(keys)) {
        json_t *value = json_object_get(request->body.root, *key);

        if (json_array_size(value) + json_object_size(value) > 0)
            json_object_set(workload, *key, value);
    }

    *ret = json_object_size(workload) > 0
               ? must(json_dumps(workload, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENSURE_ASCII))
               : xstrdup("");
    if (strlen(*ret) > WORKLOAD_SIZE_MAX)
        return error_set(&request->error, -EINVAL,
                         "the command, probe, hook and environment come to more than the limit of %s",
                         FORMAT_SIZE(WORKLOAD_SIZE_MAX));
    return 0;
}

static const Field create_fields[] = {
    {"name", FIELD_NAME, offsetof(SandboxBody, request.name)},
    {"image", FIELD_NAME, offsetof(SandboxBody, request.image)},
    {"channel", FIELD_NAME, offsetof(SandboxBody, request.channel)},
    {"policy", FIELD_NAME, offsetof(SandboxBody, request.policy)},
    {"cpus", FIELD_COUNT, offsetof(SandboxBody, request.cpus), .min = 1, .max = SANDBOX_CPUS_MAX},
    {"memory_mib", FIELD_COUNT, offsetof(SandboxBody, request.memory_mib), .min = SANDBOX_MEMORY_MIB_MIN,
     .max = SANDBOX_MEMORY_MIB_MAX},
    {"disk_mib", FIELD_COUNT, offsetof(SandboxBody, request.disk_mib), .min = SANDBOX_DISK_MIB_MIN,
     .max = SANDBOX_DISK_MIB_MAX},
    {"labels", FIELD_MAPPING, offsetof(SandboxBody, labels), .max = LABEL_VALUE_MAX},
    {"ttl_seconds", FIELD_SECONDS, offsetof(SandboxBody, request.lifetime_usec), .max = LIFETIME_USEC_MAX},
    {"secrets", FIELD_LIST, offsetof(SandboxBody, secrets), .max = NAME_LENGTH_MAX},
    {"budget", FIELD_OBJECT, offsetof(SandboxBody, budget)},
    {"task_budget", FIELD_OBJECT, offsetof(SandboxBody, task_budget)},
    {WORKLOAD_COMMAND, FIELD_LIST, offsetof(SandboxBody, command), .max = WORKLOAD_SIZE_MAX},
    {WORKLOAD_HEALTH, FIELD_LIST, offsetof(SandboxBody, health), .max = WORKLOAD_SIZE_MAX},
    {WORKLOAD_PRE_STOP, FIELD_LIST, offsetof(SandboxBody, pre_stop), .max = WORKLOAD_SIZE_MAX},
    {WORKLOAD_ENVIRONMENT, FIELD_MAPPING, offsetof(SandboxBody, environment), .max = WORKLOAD_SIZE_MAX},
    {0},
};

static const Field update_fields[] = {
    {"channel", FIELD_NAME, offsetof(SandboxBody, request.channel)},
    {"allow_reopen", FIELD_BOOL, offsetof(SandboxBody, may_reopen)},
    {"policy", FIELD_NAME, offsetof(SandboxBody, request.policy)},
    {"labels", FIELD_MAPPING, offsetof(SandboxBody, labels), .max = LABEL_VALUE_MAX},
    {"add_secrets", FIELD_LIST, offsetof(SandboxBody, secrets), .max = NAME_LENGTH_MAX},
    {"budget", FIELD_OBJECT, offsetof(SandboxBody, budget)},
    {"task_budget", FIELD_OBJECT, offsetof(SandboxBody, task_budget)},
    {"remove_secrets", FIELD_LIST, offsetof(SandboxBody, removed_secrets), .max = NAME_LENGTH_MAX},
    {"remove_labels", FIELD_LIST, offsetof(SandboxBody, removed_labels), .max = NAME_LENGTH_MAX},
    {"ttl_seconds", FIELD_SECONDS, offsetof(SandboxBody, request.lifetime_usec), .max = LIFETIME_USEC_MAX},
    {0},
};

static int create_sandbox(Request *request) {
    _cleanup_(sandbox_body_done) SandboxBody body = {{.owner = request->caller.id.hex,
                                                      .image = DEFAULT_IMAGE,
                                                      .channel = DEFAULT_CHANNEL,
                                                      .cpus = 1,
                                                      .memory_mib = SANDBOX_MEMORY_MIB_DEFAULT,
                                                      .disk_mib = 1024,
                                                      .secrets = "",
                                                      .budget = NO_BUDGET,
                                                      .task_budget = NO_BUDGET}};
    _cleanup_free_ char *labels = NULL, *workload = NULL;
    Sandbox *sandbox;
    int r;

    r = request_read_body(request, create_fields, &body);
    if (r >= 0)
        r = format_labels(request, body.labels, &labels);
    if (r >= 0)
        r = request_check_environment(request, body.environment);
    if (r >= 0)
        r = format_workload(request, &workload) ?: read_allowance(request, &body);
    if (r < 0)
        return r;

    body.request.labels = labels;
    body.request.workload = workload;
    r = sandbox_create(request->api->fleet, &body.request, clock_now(), &sandbox, &request->error);
    return r < 0 ? r : request_reply(request, r > 0 ? 201 : 200, describe_sandbox(request, sandbox));
}

static int change_labels(Request *request, const Sandbox *sandbox, const SandboxBody *body, char **ret) {
    _cleanup_json_ json_t *labels = json_loads(sandbox->labels, 0, NULL);

    VECTOR_FOREACH(const char, key, &body->removed_labels)
        json_object_del(labels, key);
    json_object_update(labels, body->labels);
    return format_labels(request, labels, ret);
}

/* Only the change of channel can fail once it has begun, so that goes first. */
static int update(Request *request) {
    _cleanup_(sandbox_body_done) SandboxBody body = {.request.lifetime_usec = UINT64_MAX};
    _cleanup_free_ char *labels = NULL;
    Fleet *fleet = request->api->fleet;
    StoredPolicy *policy = NULL;
    Sandbox *sandbox;
    Profile profile;
    int r;

    r = request_read_body(request, update_fields, &body);
    if (r >= 0)
        r = request_find_sandbox(request, &sandbox) ?: sandbox_check_changeable(sandbox, &request->error);
    if (r < 0)
        return r;

    body.request.secrets = sandbox->profile->secrets;
    body.request.budget = sandbox->profile->budget;
    body.request.task_budget = sandbox->profile->task_budget;
    r = change_labels(request, sandbox, &body, &labels) ?: read_allowance(request, &body);
    if (r >= 0 && body.request.policy)
        r = policy_find(fleet, body.request.policy, &policy, &request->error);
    if (r >= 0 && body.request.channel)
        r = sandbox_set_channel(fleet, sandbox, body.request.channel, body.may_reopen, &request->error);
    if (r < 0)
        return r;

    if (body.request.lifetime_usec != UINT64_MAX)
        sandbox_set_lifetime(fleet, sandbox, body.request.lifetime_usec, now_realtime());

    profile = *sandbox->profile;
    profile.policy = policy ? policy->name : profile.policy;
    profile.secrets = body.request.secrets;
    profile.budget = body.request.budget;
    profile.task_budget = body.request.task_budget;
    sandbox_set_profile(fleet, sandbox, &profile);
    shared_text_replace(&sandbox->labels, labels);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
    return request_reply(request, 200, describe_sandbox(request, sandbox));
}

static int act(Request *request, int (*change)(Fleet *, Sandbox *, Error *)) {
    Sandbox *sandbox;
    int r;

    r = request_read_body(request, (const Field[]){{0}}, request);
    if (r >= 0)
        r = request_find_sandbox(request, &sandbox);
    if (r >= 0 && change)
        r = change(request->api->fleet, sandbox, &request->error);
    return r < 0 ? r : request_reply(request, change ? 202 : 200, describe_sandbox(request, sandbox));
}

static int show(Request *request) {
    return act(request, NULL);
}

static int start(Request *request) {
    return act(request, sandbox_start);
}

static int stop(Request *request) {
    return act(request, sandbox_stop);
}

static int reboot(Request *request) {
    return act(request, sandbox_reboot);
}

static int hold(Request *request) {
    static const Field fields[] = {{"seconds", FIELD_SECONDS, 0, .required = true, .max = DRAIN_USEC_MAX}, {0}};
    usec_t duration = 0;
    Sandbox *sandbox;
    int r = request_read_body(request, fields, &duration) ?: request_find_sandbox(request, &sandbox);

    if (r != 0)
        return r;

    sandbox_hold(request->api->fleet, sandbox, duration, now_realtime());
    return request_reply(request, 200, describe_sandbox(request, sandbox));
}

static int remove_sandbox(Request *request) {
    return act(request, sandbox_remove);
}

const Route sandbox_routes[] = {
    {"GET", "/v1/sandboxes", FOR_ANYONE, list_sandboxes,
     QUERY(PAGING, "selector", "state", "health", "node", "channel", "incident", "may_run"), .is_bulk = true},
    {"POST", "/v1/sandboxes", FOR_RUNNERS, create_sandbox},
    {"GET", "/v1/sandboxes/*", FOR_ANYONE, show},
    {"PATCH", "/v1/sandboxes/*", FOR_RUNNERS, update},
    {"DELETE", "/v1/sandboxes/*", FOR_RUNNERS, remove_sandbox},
    {"POST", "/v1/sandboxes/*/start", FOR_RUNNERS, start},
    {"POST", "/v1/sandboxes/*/stop", FOR_RUNNERS, stop},
    {"POST", "/v1/sandboxes/*/reboot", FOR_RUNNERS, reboot},
    {"POST", "/v1/sandboxes/*/hold", FOR_RUNNERS, hold},
    {0},
};
