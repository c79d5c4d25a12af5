/* The service process.Process. Each of its commands is a session. */
#include <signal.h>

#include "edge/e2b/guest-call.h"
#include "lib/base/base64.h"
#include "lib/base/schema.h"
#include "lib/base/text.h"
#include "lib/machine/environment.h"
#include "proto/guest-channel.h"

#define TAG_LENGTH_MAX 255

typedef struct Launch {
    const char *program, *folder;
    Vector arguments, argv, settings;
    json_t *environment;
} Launch;

static const Field launch_fields[] = {
    {"cmd", FIELD_TEXT, offsetof(Launch, program), .required = true},
    {"args", FIELD_LIST, offsetof(Launch, arguments), .max = TASK_SPEC_SIZE_MAX},
    {"envs", FIELD_MAPPING, offsetof(Launch, environment), .max = TASK_SPEC_SIZE_MAX},
    {"cwd", FIELD_TEXT, offsetof(Launch, folder)},
    {0},
};

static void launch_done(Launch *launch) {
    vector_done(&launch->arguments);
    vector_done(&launch->argv);
    strings_done(&launch->settings);
}

static int read_size(GuestCall *call) {
    uint64_t rows = json_count_at(call->body.root, "pty.size.rows"),
             columns = json_count_at(call->body.root, "pty.size.cols");

    if (MAX(rows, columns) > UINT16_MAX)
        return error_set(&call->error, -EINVAL, "a terminal can have up to %d rows and columns", UINT16_MAX);

    call->task.rows = (unsigned)rows;
    call->task.columns = (unsigned)columns;
    return 0;
}

static int read_launch(GuestCall *call, Launch *launch) {
    const Document process = {.name = "the process", .root = json_at(call->body.root, "process")};
    const char *name;
    json_t *value;
    int r;

    if (!json_is_object(process.root))
        return document_error(&call->body, "process", &call->error, "must say what to run");

    r = schema_read(&process, launch_fields, launch, &call->error);
    if (r < 0)
        return r;

    r = environment_check(launch->environment, &call->error);
    if (r < 0)
        return r;

    vector_push(&launch->argv, launch->program);
    VECTOR_FOREACH(const char, argument, &launch->arguments)
        vector_push(&launch->argv, argument);
    json_object_foreach(launch->environment, name, value)
        vector_push(&launch->settings, xasprintf("%s=%s", name, json_string_value(value)));
    return read_size(call);
}

static int read_start(GuestCall *call) {
    _cleanup_(launch_done) Launch launch = {.folder = ""};
    const json_t *body = call->body.root;
    TaskSpec spec = TASK_SPEC__INIT;
    int r;

    r = read_launch(call, &launch);
    if (r < 0)
        return r;

    spec.kind = TASK_SPEC__KIND__SESSION;
    MESSAGE_SET_LIST(&spec, argv, &launch.argv);
    MESSAGE_SET_LIST(&spec, environment, &launch.settings);
    spec.folder = (char *)launch.folder;
    spec.user = call->user;
    spec.tag = (char *)json_text_at(body, "tag");
    spec.terminal = json_is_object(json_at(body, "pty"));
    spec.ends_input = !spec.terminal && json_is_false(json_at(body, "stdin"));
    if (strlen(spec.tag) > TAG_LENGTH_MAX || task_spec__get_packed_size(&spec) > TASK_SPEC_SIZE_MAX)
        return error_set(&call->error, -EINVAL, "a command with its environment can take up to %s, and a tag %d bytes",
                         FORMAT_SIZE(TASK_SPEC_SIZE_MAX), TAG_LENGTH_MAX);
    return task_call_ask_for(&call->task, &spec, REPLY_EVENTS);
}

static int ask_about_process(GuestCall *call, TaskSpec spec) {
    _cleanup_free_ char *pid = xasprintf("%" PRIu64, json_count_at(call->body.root, "process.pid"));
    const char *tag = json_text_at(call->body.root, "process.tag");

    if (strlen(tag) > TAG_LENGTH_MAX || strchr(tag, '/') || (isempty(tag) && streq(pid, "0")))
        return document_error(&call->body, "process", &call->error, "must have a pid, or a tag with no slash");

    spec.target = isempty(tag) ? pid : (char *)tag;
    return task_call_ask_for(&call->task, &spec, REPLY_WHEN_DONE);
}

static TaskSpec spec_of(TaskSpec__Kind kind) {
    TaskSpec spec = TASK_SPEC__INIT;

    spec.kind = kind;
    return spec;
}

static int read_connect(GuestCall *call) {
    return ask_about_process(call, spec_of(TASK_SPEC__KIND__ATTACH));
}

static int read_update(GuestCall *call) {
    int r = read_size(call);

    return r < 0 ? r : ask_about_process(call, spec_of(TASK_SPEC__KIND__FEED));
}

static int read_input(GuestCall *call) {
    const json_t *input = json_at(call->body.root, "input");
    const char *text = json_text_at(input, json_at(input, "pty") ? "pty" : "stdin");

    if (base64_decode(text, &call->input) < 0)
        return document_error(&call->body, "input", &call->error, "must be in base64");

    call->task.input = &call->input;
    return ask_about_process(call, spec_of(TASK_SPEC__KIND__FEED));
}

static int read_close(GuestCall *call) {
    TaskSpec spec = spec_of(TASK_SPEC__KIND__FEED);

    spec.ends_input = true;
    return ask_about_process(call, spec);
}

/* JSON may have an enum's name or its number. */
static int read_signal(GuestCall *call) {
    const char *name = json_text_at(call->body.root, "signal");
    TaskSpec spec = spec_of(TASK_SPEC__KIND__SIGNAL);
    uint64_t number = json_count_at(call->body.root, "signal");

    if (streq(name, "SIGNAL_SIGKILL") || number == SIGKILL)
        spec.number = SIGKILL;
    else if (streq(name, "SIGNAL_SIGTERM") || number == SIGTERM)
        spec.number = SIGTERM;
    else
        return document_error(&call->body, "signal", &call->error, "must be SIGNAL_SIGTERM or SIGNAL_SIGKILL");
    return ask_about_process(call, spec);
}

static int read_list(GuestCall *call) {
    const TaskSpec spec = spec_of(TASK_SPEC__KIND__LIST);

    return task_call_ask_for(&call->task, &spec, REPLY_WHEN_DONE);
}

static json_t *describe_process(const json_t *task) {
    json_t *arguments = json_array();

    JSON_FOREACH(word, json_at(task, "arguments"))
        if (word_index > 0)
            json_array_append(arguments, word);

    return json_build("{sI sO? s{sO? so sO? sO?}}", "pid", (json_int_t)json_count_at(task, "pid"), "tag",
                      json_at(task, "tag"), "config", "cmd", json_array_get(json_at(task, "arguments"), 0), "args",
                      arguments, "envs", json_at(task, "environment"), "cwd", json_at(task, "folder"));
}

static json_t *render_list(const GuestCall *call, const json_t *lines) {
    json_t *processes = json_array();

    JSON_FOREACH(task, json_at(json_array_get(lines, 0), "tasks"))
        if (streq(json_text_at(task, "state"), "kept"))
            json_array_append_new(processes, describe_process(task));
    return JSON_OBJECT({"processes", processes});
}

const GuestRoute process_routes[] = {
    {"POST", "/process.Process/Start", FORM_PROCESS, read_start},
    {"POST", "/process.Process/Connect", FORM_PROCESS, read_connect},
    {"POST", "/process.Process/List", FORM_CALL, read_list, render_list},
    {"POST", "/process.Process/Update", FORM_CALL, read_update},
    {"POST", "/process.Process/SendInput", FORM_CALL, read_input},
    {"POST", "/process.Process/CloseStdin", FORM_CALL, read_close},
    {"POST", "/process.Process/SendSignal", FORM_CALL, read_signal},
    {"GET", "/health", FORM_HEALTH, read_list},
    {0},
};
