/* Sandboxes. A change is answered once it is stored; the sandbox's state then shows its node catching up. */
#include "coordinator/fleet/sandboxes.h"

#include "common/text.h"
#include "coordinator/api/api.h"
#include "coordinator/fleet/nodes.h"

#define LABELS_MAX 32
#define LABEL_VALUE_MAX 255

static bool is_visible(const Request *request, const Sandbox *sandbox) {
    return request->caller.role != ROLE_RUNNER || streq(sandbox->owner, request->caller.id.hex);
}

int request_find_sandbox(Request *request, Sandbox **ret) {
    Sandbox *sandbox = map_get(&request->api->fleet->sandboxes_by_name, request->parameter);

    if (!sandbox || !is_visible(request, sandbox))
        return error_set(&request->error, -ENOENT, "there is no sandbox %.80s; see `refit sandbox list`",
                         request->parameter);

    *ret = sandbox;
    return 0;
}

static json_t *describe_sandbox(const Request *request, const void *record) {
    const Fleet *fleet = request->api->fleet;
    const Sandbox *sandbox = record;
    const Node *node = map_get(&fleet->nodes, sandbox->node);
    bool moving = sandbox_move_is_pending(sandbox), silent = node_is_silent(node, clock_now());
    SandboxReport__State state = sandbox_state(sandbox);
    json_t *labels = NULL;

    if (!is_visible(request, sandbox))
        return NULL;

    json_parse("", sandbox->labels, strlen(sandbox->labels), &labels, NULL);
    return json_build(
        "{ss ss ss so ss sb ss ss ss so so so so so so so? so}", "name", sandbox->name, "id", sandbox->id, "state",
        sandbox->goal == SANDBOX_SPEC__GOAL__REMOVED ? "removing" : sandbox_state_names[state], "detail",
        json_text(silent                    ? "its node is silent"
                  : state == sandbox->state ? sandbox->detail
                                            : ""),
        "node", sandbox->node, "node_silent", silent, "accelerator", accelerator_names[node->accelerator], "channel",
        sandbox->channel, "image", sandbox->image, "kernel", describe_kernel_briefly(fleet, sandbox->kernel),
        "moving_to", describe_kernel_briefly(fleet, moving ? sandbox->ordered_kernel : ""), "move_error",
        json_text(moving ? "" : sandbox->move_error), "cpus", json_count(sandbox->cpus), "memory_mib",
        json_count(sandbox->memory_mib), "disk_mib", json_count(sandbox->disk_mib), "labels", labels, "created",
        json_time(sandbox->created_usec));
}

static int list_sandboxes(Request *request) {
    return request_reply_list(request, "sandboxes", &request->api->fleet->sandboxes_by_name, describe_sandbox);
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
    json_t *labels;
} SandboxBody;

static const Field create_fields[] = {
    {"name", FIELD_NAME, offsetof(SandboxBody, request.name)},
    {"image", FIELD_NAME, offsetof(SandboxBody, request.image)},
    {"channel", FIELD_NAME, offsetof(SandboxBody, request.channel)},
    {"cpus", FIELD_COUNT, offsetof(SandboxBody, request.cpus), .min = 1, .max = SANDBOX_CPUS_MAX},
    {"memory_mib", FIELD_COUNT, offsetof(SandboxBody, request.memory_mib), .min = SANDBOX_MEMORY_MIB_MIN,
     .max = SANDBOX_MEMORY_MIB_MAX},
    {"disk_mib", FIELD_COUNT, offsetof(SandboxBody, request.disk_mib), .min = SANDBOX_DISK_MIB_MIN,
     .max = SANDBOX_DISK_MIB_MAX},
    {"labels", FIELD_MAPPING, offsetof(SandboxBody, labels), .max = LABEL_VALUE_MAX},
    {0},
};

static int create_sandbox(Request *request) {
    SandboxBody body = {{.owner = request->caller.id.hex,
                         .image = DEFAULT_IMAGE,
                         .channel = DEFAULT_CHANNEL,
                         .cpus = 1,
                         .memory_mib = 256,
                         .disk_mib = 1024}};
    _cleanup_free_ char *labels = NULL;
    Sandbox *sandbox;
    int r;

    r = request_read_body(request, create_fields, &body);
    if (r >= 0)
        r = format_labels(request, body.labels, &labels);
    if (r < 0)
        return r;

    body.request.labels = labels;
    r = sandbox_create(request->api->fleet, &body.request, clock_now(), &sandbox, &request->error);
    return r < 0 ? r : request_reply(request, r > 0 ? 201 : 200, describe_sandbox(request, sandbox));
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

static int remove_sandbox(Request *request) {
    return act(request, sandbox_remove);
}

const Route sandbox_routes[] = {
    {"GET", "/v1/sandboxes", FOR_ANYONE, list_sandboxes},
    {"POST", "/v1/sandboxes", FOR_RUNNERS, create_sandbox},
    {"GET", "/v1/sandboxes/*", FOR_ANYONE, show},
    {"DELETE", "/v1/sandboxes/*", FOR_RUNNERS, remove_sandbox},
    {"POST", "/v1/sandboxes/*/start", FOR_RUNNERS, start},
    {"POST", "/v1/sandboxes/*/stop", FOR_RUNNERS, stop},
    {"POST", "/v1/sandboxes/*/reboot", FOR_RUNNERS, reboot},
    {0},
};
