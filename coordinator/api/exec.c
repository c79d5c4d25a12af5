/* Commands in a sandbox, attached or detached, and connections into one. */
#include <signal.h>

#include "coordinator/api/arguments.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/api/task-replies.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/fleet/workload.h"
#include "lib/base/text.h"
#include "proto/guest-channel.h"

#define USER_LENGTH_MAX 128
#define TIMEOUT_USEC_MAX (365 * USEC_PER_DAY)

typedef struct ExecBody {
    Vector argv, settings;
    json_t *environment;
    const char *folder, *user;
    usec_t timeout_usec;
    bool has_input, terminal, detach;
    uint64_t rows, columns;
} ExecBody;

static const Field exec_fields[] = {
    {"command", FIELD_LIST, offsetof(ExecBody, argv), .required = true, .max = TASK_SPEC_SIZE_MAX},
    {"environment", FIELD_MAPPING, offsetof(ExecBody, environment), .max = TASK_SPEC_SIZE_MAX},
    {"folder", FIELD_TEXT, offsetof(ExecBody, folder)},
    {"user", FIELD_TEXT, offsetof(ExecBody, user), .max = USER_LENGTH_MAX},
    {"timeout_seconds", FIELD_SECONDS, offsetof(ExecBody, timeout_usec), .max = TIMEOUT_USEC_MAX},
    {"stdin", FIELD_BOOL, offsetof(ExecBody, has_input)},
    {"terminal", FIELD_BOOL, offsetof(ExecBody, terminal)},
    {"rows", FIELD_COUNT, offsetof(ExecBody, rows), .min = 1, .max = UINT16_MAX},
    {"columns", FIELD_COUNT, offsetof(ExecBody, columns), .min = 1, .max = UINT16_MAX},
    {"detach", FIELD_BOOL, offsetof(ExecBody, detach)},
    {0},
};

static void exec_body_done(ExecBody *body) {
    vector_done(&body->argv);
    strings_done(&body->settings);
}

static int read_command(Request *request, ExecBody *body, TaskSpec *spec) {
    const char *name;
    json_t *value;
    int r;

    r = request_read_body(request, exec_fields, body);
    if (r < 0)
        return r;

    r = environment_check(body->environment, &request->error);
    if (r < 0)
        return r;

    if (body->detach && (body->has_input || body->terminal))
        return error_set(&request->error, -EINVAL, "a detached command has no input and no terminal");

    json_object_foreach(body->environment, name, value)
        vector_push(&body->settings, xasprintf("%s=%s", name, json_string_value(value)));

    spec->kind = body->detach ? TASK_SPEC__KIND__DETACH : TASK_SPEC__KIND__COMMAND;
    spec->argv = (char **)body->argv.items;
    spec->n_argv = body->argv.count;
    spec->environment = (char **)body->settings.items;
    spec->n_environment = body->settings.count;
    spec->folder = (char *)body->folder;
    spec->user = (char *)body->user;
    spec->timeout_usec = body->timeout_usec;
    spec->terminal = body->terminal;

    if (task_spec__get_packed_size(spec) > TASK_SPEC_SIZE_MAX)
        return document_error(&request->body, "command", &request->error,
                              "with its environment is longer than the limit of %s", FORMAT_SIZE(TASK_SPEC_SIZE_MAX));
    return 0;
}

static int run_command(Request *request) {
    _cleanup_(exec_body_done) ExecBody body = {.folder = "", .user = "", .rows = 24, .columns = 80};
    TaskSpec spec = TASK_SPEC__INIT;
    Task *task;
    int r;

    r = read_command(request, &body, &spec);
    if (r < 0)
        return r;

    if (body.detach)
        return reply_when_done(request, &spec, NULL);

    r = reply_with_events(request, &spec, &task);
    if (r < 0)
        return r;

    task_resize(task, (unsigned)body.rows, (unsigned)body.columns);
    if (!body.has_input)
        task_end_input(task);
    return 0;
}

static int connect_port(Request *request) {
    static const Field fields[] = {{"port", FIELD_COUNT, .required = true, .min = 1, .max = UINT16_MAX}, {0}};
    TaskSpec spec = TASK_SPEC__INIT;
    uint64_t port;
    Task *task;
    int r;

    r = request_read_body(request, fields, &port);
    if (r < 0)
        return r;

    spec.kind = TASK_SPEC__KIND__CONNECT;
    spec.number = (uint32_t)port;
    return reply_with_events(request, &spec, &task);
}

static int find_attached(Request *request, Task **ret) {
    Sandbox *sandbox;
    int r;

    r = sandbox_find(request->api->fleet, &request->caller, request->parameter, &sandbox, &request->error);
    if (r < 0)
        return r;

    return task_find(request->api->tasks, &request->caller, sandbox, request->second_parameter, ret, &request->error);
}

static int send_input(Request *request) {
    bool ends = true;
    Task *task;
    int r;

    r = request_query_flag(request, "end", &ends);
    if (r < 0)
        return r;

    r = find_attached(request, &task);
    if (r < 0)
        return r;

    return reply_to_input(request, task, ends);
}

static int resize(Request *request) {
    static const Field fields[] = {
        {"rows", FIELD_COUNT, offsetof(ExecBody, rows), .required = true, .min = 1, .max = UINT16_MAX},
        {"columns", FIELD_COUNT, offsetof(ExecBody, columns), .required = true, .min = 1, .max = UINT16_MAX},
        {0},
    };
    ExecBody body = {0};
    Task *task;
    int r;

    r = request_read_body(request, fields, &body);
    if (r < 0)
        return r;

    r = find_attached(request, &task);
    if (r < 0)
        return r;

    task_resize(task, (unsigned)body.rows, (unsigned)body.columns);
    return request_reply(request, 200, json_build("{ss}", "task", task_id(task)));
}

/* For a task that is about a detached command. */
static int describe_job_task(Request *request, TaskSpec__Kind kind, TaskSpec *spec) {
    spec->kind = kind;
    spec->target = request->second_parameter;
    if (!name_is_valid(spec->target))
        return error_set(&request->error, -ENOENT, "the sandbox has no task %.64s", spec->target);
    return 0;
}

/* "TERM", "sigterm" or "15". */
static int parse_signal(const char *text, uint32_t *ret) {
    _cleanup_free_ char *upper = text_to_upper(xstrdup(text));
    const char *name = text_or(startswith(upper, "SIG"), upper);
    uint64_t given = 0;

    parse_uint(text, &given);
    for (int number = 1; number < NSIG; number++)
        if ((uint64_t)number == given || (sigabbrev_np(number) && streq(sigabbrev_np(number), name))) {
            *ret = (uint32_t)number;
            return 0;
        }
    return -EINVAL;
}

static int send_signal(Request *request) {
    static const Field fields[] = {{"signal", FIELD_NAME}, {0}};
    TaskSpec spec = TASK_SPEC__INIT;
    const char *name = "TERM";
    Task *task;
    int r;

    r = request_read_body(request, fields, &name);
    if (r < 0)
        return r;

    if (parse_signal(name, &spec.number) < 0)
        return document_error(&request->body, "signal", &request->error, "must be a name such as TERM, or a number");

    if (find_attached(request, &task) >= 0) {
        task_signal(task, &request->caller, spec.number);
        return request_reply(request, 200, json_build("{ss}", "task", task_id(task)));
    }

    r = describe_job_task(request, TASK_SPEC__KIND__SIGNAL, &spec);
    if (r < 0)
        return r;

    return reply_when_done(request, &spec, spec.target);
}

static int watch_job(Request *request, TaskSpec__Kind kind) {
    TaskSpec spec = TASK_SPEC__INIT;
    Task *task;
    int r;

    r = describe_job_task(request, kind, &spec);
    if (r < 0)
        return r;

    r = reply_with_events(request, &spec, &task);
    if (r < 0)
        return r;

    task_end_input(task);
    return 0;
}

static int show_logs(Request *request) {
    bool follows = false;
    int r;

    r = request_query_flag(request, "follow", &follows);
    if (r < 0)
        return r;

    return watch_job(request, follows ? TASK_SPEC__KIND__FOLLOW : TASK_SPEC__KIND__LOGS);
}

static int await_job(Request *request) {
    return watch_job(request, TASK_SPEC__KIND__WAIT);
}

const Route exec_routes[] = {
    {"POST", "/v1/sandboxes/*/exec", MAY_RUN, run_command},
    {"POST", "/v1/sandboxes/*/connect", MAY_RUN, connect_port},
    {"PUT", "/v1/sandboxes/*/tasks/*/stdin", MAY_RUN, send_input, QUERY("end"), .streams_body = true},
    {"POST", "/v1/sandboxes/*/tasks/*/resize", MAY_RUN, resize},
    {"POST", "/v1/sandboxes/*/tasks/*/signal", MAY_RUN, send_signal},
    {"GET", "/v1/sandboxes/*/tasks/*/logs", MAY_RUN, show_logs, QUERY("follow")},
    {"GET", "/v1/sandboxes/*/tasks/*/wait", MAY_RUN, await_job},
    {0},
};
