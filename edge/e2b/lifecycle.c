/* Making, pausing, resuming, forking and ending a sandbox. Refit answers a change once it is stored, and E2B once it
 * has happened, so most of these wait. */
#include "edge/e2b/control-call.h"
#include "edge/e2b/translation.h"
#include "lib/base/schema.h"
#include "lib/base/text.h"
#include "lib/client/api-request.h"

#define FORKS_MAX 100

/* A time to live counts from when the sandbox runs. Until then it has this much more, so that it ends even if this
 * edge does. */
#define START_ALLOWANCE_USEC (10 * USEC_PER_MINUTE)

static const char *state_of(const ControlCall *call) {
    return json_text_at(call->sandbox, "state");
}

static bool is_paused(const ControlCall *call) {
    return list_contains(PAUSED_STATES, state_of(call));
}

/* To Refit, 0 is no end. */
static json_t *ask_for_lifetime(usec_t lifetime) {
    return JSON_OBJECT({"ttl_seconds", json_seconds(MIN(MAX(lifetime, USEC_PER_MSEC), E2B_LIFETIME_USEC_MAX))});
}

/* A paused sandbox of E2B's has no end. This is for one that was made by Refit's own API. Takes `request`. */
static json_t *ask_to_spare_at_rest(const ControlCall *call, json_t *request) {
    if (streq(json_text_at(call->sandbox, "on_expiry"), "remove"))
        json_object_set_new(request, "on_expiry", json_text("remove-if-running"));
    return request;
}

/* One with no end keeps that. */
static bool ends_sooner(const ControlCall *call) {
    usec_t end = json_time_at(call->sandbox, "expires");

    return end > 0 && end < now_realtime() + call->lifetime_usec;
}

static int read_lifetime(ControlCall *call, const char *key) {
    const Field fields[] = {
        {key, FIELD_SECONDS, offsetof(ControlCall, lifetime_usec), .max = E2B_LIFETIME_USEC_MAX},
        {0},
    };

    call->lifetime_usec = E2B_LIFETIME_USEC_DEFAULT;
    return schema_read(&call->body, fields, call, &call->error);
}

static int go_on(ControlCall *call, Step step) {
    call->step = step;
    return STEP_AGAIN;
}

/* Adds the keys with which the SDK reaches it. */
static int describe_with_keys(ControlCall *call, json_t **ret) {
    _cleanup_free_ char *path = route("/v1/sandboxes/", json_text_at(call->sandbox, "id"), "/keys");
    _cleanup_json_ json_t *keys = NULL;
    int r;

    r = control_send(call, "POST", path, NULL, &keys);
    if (r < 0)
        return r;

    *ret = describe_sandbox(call->sandbox, call->domain);
    json_object_set(*ret, "envdAccessToken", json_at(keys, "key"));
    if (streq(json_text_at(call->sandbox, "ports"), "private"))
        json_object_set(*ret, "trafficAccessToken", json_at(keys, "port_key"));
    return 0;
}

/* STEP_AGAIN until `call->sandbox` runs. It then gets its time to live. */
static int await_start(ControlCall *call, json_t **ret) {
    const char *problem;
    int r;

    r = control_fetch(call);
    if (r < 0)
        return r;

    problem = json_text_at(call->sandbox, streq(state_of(call), "failed") ? "detail" : "move_error");
    if (streq(state_of(call), "starting") ||
        (streq(state_of(call), "swapping") && json_is_null(json_at(call->sandbox, "kernel"))))
        return control_wait(call, "starting");
    if (!list_contains(RUNNING_STATES, state_of(call)))
        return error_set(&call->error, -EIO, "the sandbox did not start, and is %s: %s", state_of(call), problem);

    r = control_change(call, "PATCH", NULL, ask_for_lifetime(call->lifetime_usec));
    if (r < 0)
        return r;

    return describe_with_keys(call, ret);
}

static void remove_unborn(ControlCall *call) {
    const Error cause = call->error;
    long status = call->status;

    control_change(call, "DELETE", NULL, NULL);
    call->error = cause;
    call->status = status;
}

static int await_creation(ControlCall *call) {
    int r = await_start(call, &call->answer);

    if (r < 0 && call->status != 429)
        remove_unborn(call);
    return r == 0 ? control_answer(call, 201, call->answer) : r;
}

static int create(ControlCall *call) {
    _cleanup_json_ json_t *request = json_deep_copy(call->settings);
    int r;

    r = translate_new_sandbox(&call->body, request, &call->lifetime_usec, &call->error);
    if (r < 0)
        return r;

    json_object_update_new(request, ask_for_lifetime(call->lifetime_usec + START_ALLOWANCE_USEC));
    r = control_send(call, "POST", "/v1/sandboxes", TAKE_PTR(request), &call->sandbox);
    if (r < 0)
        return r;

    return go_on(call, await_creation);
}

static int check_processes(ControlCall *call) {
    if (streq(json_text_at(call->sandbox, "last_swap.processes"), "lost"))
        return error_set(&call->error, -EIO,
                         "the sandbox runs with its files, but its processes could not be restored: %s",
                         json_text_at(call->sandbox, "last_swap.reason"));
    return 0;
}

static int await_resumption(ControlCall *call) {
    int r;

    r = await_start(call, &call->answer);
    if (r != 0)
        return r;

    r = check_processes(call);
    if (r < 0)
        return r;

    return control_answer(call, 201, call->answer);
}

static int resume_sandbox(ControlCall *call) {
    int r;

    if (!streq(state_of(call), "paused") && !streq(state_of(call), "stopped"))
        return control_wait(call, state_of(call));

    r = control_change(call, "PATCH", NULL,
                       ask_to_spare_at_rest(call, ask_for_lifetime(call->lifetime_usec + START_ALLOWANCE_USEC)));
    if (r < 0)
        return r;

    r = control_change(call, "POST", "/start", NULL);
    if (r < 0)
        return r;

    return go_on(call, await_resumption);
}

static int connect_sandbox(ControlCall *call) {
    int r;

    r = read_lifetime(call, "timeout");
    if (r < 0)
        return r;

    r = control_fetch(call);
    if (r < 0)
        return r;

    if (is_paused(call))
        return resume_sandbox(call);
    if (!list_contains(RUNNING_STATES, state_of(call)))
        return error_set(&call->error, -EIO, "the sandbox is %s: %s", state_of(call),
                         json_text_at(call->sandbox, "detail"));

    r = ends_sooner(call) ? control_change(call, "PATCH", NULL, ask_for_lifetime(call->lifetime_usec)) : 0;
    if (r < 0)
        return r;

    r = describe_with_keys(call, &call->answer);
    return r < 0 ? r : control_answer(call, 200, call->answer);
}

static int await_pause(ControlCall *call) {
    int r;

    r = control_fetch(call);
    if (r < 0)
        return r;

    if (streq(state_of(call), "pausing") || streq(state_of(call), "stopping"))
        return control_wait(call, state_of(call));
    if (!is_paused(call))
        return error_set(&call->error, -EIO, "the sandbox could not be paused, and is %s: %s", state_of(call),
                         json_text_at(call->sandbox, "move_error"));

    return control_answer(call, 204, NULL);
}

/* The SDKs take a 409 for "it is paused already", so no other refusal may pass as that. */
static int pause_sandbox(ControlCall *call) {
    static const Field fields[] = {{"memory", FIELD_BOOL}, {0}};
    bool keeps_memory = true;
    int r;

    r = schema_read(&call->body, fields, &keeps_memory, &call->error);
    if (r < 0)
        return r;

    r = control_fetch(call);
    if (r < 0)
        return r;

    if (is_paused(call))
        return error_set(&call->error, -EEXIST, "the sandbox is paused already");

    if (streq(json_text_at(call->sandbox, "on_expiry"), "remove"))
        r = control_change(call, "PATCH", NULL, ask_to_spare_at_rest(call, json_object()));
    if (r < 0)
        return r;

    r = control_change(call, "POST", keeps_memory ? "/pause" : "/stop", NULL);
    if (r == -EEXIST && list_contains(RUNNING_STATES, state_of(call)))
        return control_wait(call, "changing its kernel or its node");
    if (r == -EEXIST)
        call->status = 500;
    return r < 0 ? r : go_on(call, await_pause);
}

static json_t *describe_refusal(const ControlCall *call) {
    return JSON_OBJECT({"error", JSON_OBJECT({"code", json_count(call->status > 0 ? (uint64_t)call->status : 500)},
                                             {"message", json_text(call->error.message)})});
}

/* One at a time, since their original holds still for each anyway. `call->forks` has the results so far. */
static int fork_next(ControlCall *call);

static int await_fork(ControlCall *call) {
    _cleanup_json_ json_t *described = NULL;
    int r = await_start(call, &described);

    if (r == STEP_AGAIN || call->status == 429)
        return r;
    if (r == 0)
        r = check_processes(call);
    if (r < 0)
        remove_unborn(call);

    json_array_append_new(call->forks, r < 0 ? describe_refusal(call) : JSON_OBJECT({"sandbox", TAKE_PTR(described)}));
    call->started_usec = now_monotonic();
    return go_on(call, fork_next);
}

static int fork_next(ControlCall *call) {
    int r;

    if (json_array_size(call->forks) >= MAX(json_count_at(call->body.root, "count"), 1))
        return control_answer(call, 201, TAKE_PTR(call->forks));

    json_decref(TAKE_PTR(call->sandbox));
    r = control_change(call, "POST", "/fork", ask_for_lifetime(call->lifetime_usec + START_ALLOWANCE_USEC));
    if (r >= 0)
        return go_on(call, await_fork);

    json_array_append_new(call->forks, describe_refusal(call));
    return STEP_AGAIN;
}

static int fork_sandbox(ControlCall *call) {
    typedef struct Wanted {
        usec_t lifetime_usec;
        uint64_t count;
    } Wanted;
    static const Field fields[] = {
        {"timeout", FIELD_SECONDS, offsetof(Wanted, lifetime_usec), .max = E2B_LIFETIME_USEC_MAX},
        {"count", FIELD_COUNT, offsetof(Wanted, count), .min = 1, .max = FORKS_MAX},
        {0},
    };
    Wanted wanted = {.lifetime_usec = E2B_LIFETIME_USEC_DEFAULT};
    int r;

    r = schema_read(&call->body, fields, &wanted, &call->error);
    if (r < 0)
        return r;

    r = control_fetch(call);
    if (r < 0)
        return r;

    call->lifetime_usec = wanted.lifetime_usec;
    call->forks = json_array();
    return go_on(call, fork_next);
}

static int change_lifetime(ControlCall *call, const char *key, bool may_shorten) {
    int r;

    r = read_lifetime(call, key);
    if (r < 0)
        return r;

    r = control_fetch(call);
    if (r < 0)
        return r;

    if (is_paused(call))
        return error_set(&call->error, -ENOENT, "the sandbox is paused, and so has no timeout; connect to it first");
    if (may_shorten || ends_sooner(call))
        r = control_change(call, "PATCH", NULL, ask_for_lifetime(call->lifetime_usec));
    return r < 0 ? r : control_answer(call, 204, NULL);
}

static int set_timeout(ControlCall *call) {
    return change_lifetime(call, "timeout", true);
}

static int refresh(ControlCall *call) {
    return change_lifetime(call, "duration", false);
}

static int update_network(ControlCall *call) {
    json_t *network;
    int r;

    r = translate_network_update(&call->body, &network, &call->error);
    if (r < 0)
        return r;

    r = control_change(call, "PATCH", NULL, JSON_OBJECT({"network", network}));
    return r < 0 ? r : control_answer(call, 204, NULL);
}

static int kill_sandbox(ControlCall *call) {
    int r;

    r = control_fetch(call);
    if (r < 0)
        return r;

    r = control_change(call, "DELETE", NULL, NULL);
    return r < 0 ? r : control_answer(call, 204, NULL);
}

const ControlRoute lifecycle_routes[] = {
    {"POST", "/sandboxes", create},
    {"DELETE", "/sandboxes/*", kill_sandbox},
    {"POST", "/sandboxes/*/connect", connect_sandbox},
    {"POST", "/sandboxes/*/resume", connect_sandbox},
    {"POST", "/sandboxes/*/pause", pause_sandbox},
    {"POST", "/sandboxes/*/fork", fork_sandbox},
    {"POST", "/sandboxes/*/timeout", set_timeout},
    {"POST", "/sandboxes/*/refreshes", refresh},
    {"PUT", "/sandboxes/*/network", update_network},
    {0},
};
