#include "lib/edge/task-routes.h"

#include <signal.h>

#include "lib/base/schema.h"
#include "lib/base/text.h"
#include "lib/edge/file-calls.h"
#include "lib/edge/task-replies.h"
#include "lib/machine/environment.h"
#include "proto/guest-channel.h"

#define USER_LENGTH_MAX 128
#define TIMEOUT_USEC_MAX (365 * USEC_PER_DAY)

typedef struct ExecBody {
    Vector argv, settings;
    json_t *environment;
    const char *folder, *user;
    usec_t timeout_usec;
    bool has_input, terminal, detach, keep;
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
    {"keep", FIELD_BOOL, offsetof(ExecBody, keep)},
    {0},
};

static void exec_body_done(ExecBody *body) {
    vector_done(&body->argv);
    strings_done(&body->settings);
}

static int read_exec(TaskCall *call) {
    _cleanup_(exec_body_done) ExecBody body = {.folder = "", .user = "", .rows = 24, .columns = 80};
    TaskSpec spec = TASK_SPEC__INIT;
    const char *name;
    json_t *value;
    int r;

    r = schema_read(call->body, exec_fields, &body, call->error);
    if (r < 0)
        return r;

    r = environment_check(body.environment, call->error);
    if (r < 0)
        return r;

    if (body.detach && (body.has_input || body.terminal || body.keep))
        return error_set(call->error, -EINVAL,
                         "a detached command has no input and no terminal; for those, keep it instead");

    json_object_foreach(body.environment, name, value)
        vector_push(&body.settings, xasprintf("%s=%s", name, json_string_value(value)));

    spec.kind = body.detach ? TASK_SPEC__KIND__DETACH : TASK_SPEC__KIND__COMMAND;
    spec.kind = body.keep ? TASK_SPEC__KIND__SESSION : spec.kind;
    spec.ends_input = body.keep && !body.terminal;
    MESSAGE_SET_LIST(&spec, argv, &body.argv);
    MESSAGE_SET_LIST(&spec, environment, &body.settings);
    spec.folder = (char *)body.folder;
    spec.user = (char *)body.user;
    spec.timeout_usec = body.timeout_usec;
    spec.terminal = body.terminal;
    if (task_spec__get_packed_size(&spec) > TASK_SPEC_SIZE_MAX)
        return document_error(call->body, "command", call->error, "with its environment is longer than the limit of %s",
                              FORMAT_SIZE(TASK_SPEC_SIZE_MAX));

    call->has_input = body.has_input;
    call->rows = (unsigned)body.rows;
    call->columns = (unsigned)body.columns;
    return task_call_ask_for(call, &spec, body.detach ? REPLY_WHEN_DONE : REPLY_EVENTS);
}

static int read_connect(TaskCall *call) {
    static const Field fields[] = {{"port", FIELD_COUNT, .required = true, .min = 1, .max = UINT16_MAX}, {0}};
    TaskSpec spec = TASK_SPEC__INIT;
    uint64_t port;
    int r;

    r = schema_read(call->body, fields, &port, call->error);
    if (r < 0)
        return r;

    spec.kind = TASK_SPEC__KIND__CONNECT;
    spec.number = (uint32_t)port;
    call->has_input = true;
    return task_call_ask_for(call, &spec, REPLY_EVENTS);
}

static int read_list(TaskCall *call) {
    TaskSpec spec = TASK_SPEC__INIT;

    spec.kind = TASK_SPEC__KIND__LIST;
    call->content_type = "application/json";
    return task_call_ask_for(call, &spec, REPLY_OUTPUT);
}

static int ask_about_job(TaskCall *call, TaskSpec__Kind kind, uint32_t number, ReplyForm form) {
    TaskSpec spec = TASK_SPEC__INIT;

    if (!name_is_valid(call->job))
        return error_set(call->error, -ENOENT, "the sandbox has no task %.64s", call->job);

    spec.kind = kind;
    spec.target = (char *)call->job;
    spec.number = number;
    return task_call_ask_for(call, &spec, form);
}

static int read_logs(TaskCall *call) {
    bool follows = false;
    int r;

    r = http_query_flag(call->http, "follow", &follows, call->error);
    if (r < 0)
        return r;

    return ask_about_job(call, follows ? TASK_SPEC__KIND__FOLLOW : TASK_SPEC__KIND__LOGS, 0, REPLY_EVENTS);
}

static int read_wait(TaskCall *call) {
    return ask_about_job(call, TASK_SPEC__KIND__WAIT, 0, REPLY_EVENTS);
}

static int read_attach(TaskCall *call) {
    static const Field fields[] = {
        {"stdin", FIELD_BOOL, offsetof(ExecBody, has_input)},
        {"rows", FIELD_COUNT, offsetof(ExecBody, rows), .min = 1, .max = UINT16_MAX},
        {"columns", FIELD_COUNT, offsetof(ExecBody, columns), .min = 1, .max = UINT16_MAX},
        {0},
    };
    ExecBody body = {0};
    int r;

    r = schema_read(call->body, fields, &body, call->error);
    if (r < 0)
        return r;

    call->has_input = body.has_input;
    call->rows = (unsigned)body.rows;
    call->columns = (unsigned)body.columns;
    return ask_about_job(call, TASK_SPEC__KIND__ATTACH, 0, REPLY_EVENTS);
}

/* "TERM", "sigterm" or "15". */
static int read_signal_number(const TaskCall *call) {
    static const Field fields[] = {{"signal", FIELD_NAME}, {0}};
    _cleanup_free_ char *upper = NULL;
    const char *name = "TERM";
    uint64_t given = 0;
    int r;

    r = schema_read(call->body, fields, &name, call->error);
    if (r < 0)
        return r;

    parse_uint(name, &given);
    upper = text_to_upper(xstrdup(name));
    name = text_or(startswith(upper, "SIG"), upper);
    for (int number = 1; number < NSIG; number++)
        if ((uint64_t)number == given || (sigabbrev_np(number) && streq(sigabbrev_np(number), name)))
            return number;

    return document_error(call->body, "signal", call->error, "must be a name such as TERM, or a number");
}

static int read_signal(TaskCall *call) {
    int number = read_signal_number(call);

    if (number < 0)
        return number;

    return ask_about_job(call, TASK_SPEC__KIND__SIGNAL, (uint32_t)number, REPLY_WHEN_DONE);
}

static int send_signal(TaskCall *call, Task *task, const char *grantor) {
    int number = read_signal_number(call);

    if (number < 0)
        return number;

    task_signal(task, (unsigned)number);
    reply_with_task(call->http, task_id(task));
    return number;
}

static int resize(TaskCall *call, Task *task, const char *grantor) {
    static const Field fields[] = {
        {"rows", FIELD_COUNT, offsetof(ExecBody, rows), .required = true, .min = 1, .max = UINT16_MAX},
        {"columns", FIELD_COUNT, offsetof(ExecBody, columns), .required = true, .min = 1, .max = UINT16_MAX},
        {0},
    };
    ExecBody body = {0};
    int r;

    r = schema_read(call->body, fields, &body, call->error);
    if (r < 0)
        return r;

    task_resize(task, (unsigned)body.rows, (unsigned)body.columns);
    reply_with_task(call->http, task_id(task));
    return 0;
}

static int send_input(TaskCall *call, Task *task, const char *grantor) {
    bool ends = true;
    int r;

    r = http_query_flag(call->http, "end", &ends, call->error);
    if (r < 0)
        return r;

    return reply_to_input(call->http, task, ends, grantor, call->error);
}

const TaskRoute task_routes[] = {
    {"POST", "/v1/sandboxes/*/exec", read_exec},
    {"POST", "/v1/sandboxes/*/connect", read_connect},
    {"GET", "/v1/sandboxes/*/tasks", read_list},
    {"PUT", "/v1/sandboxes/*/tasks/*/stdin", NULL, send_input, NAMES("end"), .streams_body = true},
    {"POST", "/v1/sandboxes/*/tasks/*/resize", NULL, resize},
    {"POST", "/v1/sandboxes/*/tasks/*/signal", read_signal, send_signal},
    {"GET", "/v1/sandboxes/*/tasks/*/logs", read_logs, NULL, NAMES("follow")},
    {"GET", "/v1/sandboxes/*/tasks/*/wait", read_wait},
    {"POST", "/v1/sandboxes/*/tasks/*/attach", read_attach},
    {"GET", "/v1/sandboxes/*/files", file_call_download, NULL, NAMES("path", "format", "user")},
    {"PUT", "/v1/sandboxes/*/files", file_call_upload, NULL, NAMES("path", "format", "user", "name"),
     .streams_body = true},
    {"DELETE", "/v1/sandboxes/*/files", file_call_remove, NULL, NAMES("path", "user", "recursive")},
    {"GET", "/v1/sandboxes/*/files/stat", file_call_stat, NULL, NAMES("path", "user")},
    {"GET", "/v1/sandboxes/*/files/list", file_call_list, NULL, NAMES("path", "user", "depth")},
    {"GET", "/v1/sandboxes/*/files/watch", file_call_watch, NULL, NAMES("path", "user", "recursive")},
    {"POST", "/v1/sandboxes/*/files/folder", file_call_make_folder, NULL, NAMES("path", "user")},
    {"POST", "/v1/sandboxes/*/files/move", file_call_move, NULL, NAMES("path", "user", "to")},
};

static bool parse_offsets(const char *text, TaskOffsets *ret) {
    _cleanup_strings_ Vector parts = list_split(text);

    return parts.count == 3 && parse_uint(parts.items[0], &ret->in) >= 0 &&
           parse_uint(parts.items[1], &ret->out) >= 0 && parse_uint(parts.items[2], &ret->err) >= 0;
}

int task_call_read(TaskCall *call, const TaskRoute *route) {
    const char *id = http_header(call->http, TASK_ID_HEADER), *offsets = http_header(call->http, TASK_RESUME_HEADER);
    const char *bearer = http_bearer(call->http);
    TaskStart *start = &call->start;
    int r;

    if (id && !id_is_valid(id))
        return error_set(call->error, -EINVAL, "the header " TASK_ID_HEADER " must be 16 hexadecimal digits");
    if (offsets && (!id || !parse_offsets(offsets, &start->offsets)))
        return error_set(call->error, -EINVAL,
                         "the header " TASK_RESUME_HEADER " goes with " TASK_ID_HEADER ", and must look like 0,1500,0");

    r = route->read(call);
    if (r < 0)
        return r;

    call->spec->is_resumable = call->spec->outlasts_epoch = id != NULL;
    start->id = id_random();
    if (id)
        STRING_COPY(start->id.hex, id);
    start->spec = call->spec;
    start->bearer = digest_of(bearer, strlen(bearer));
    start->resumes = offsets;
    return 0;
}

void task_call_done(TaskCall *call) {
    message_free(call->spec);
}
