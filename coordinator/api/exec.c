/* Runs a command, and streams its output as a JSON object a line. */
#include "common/base64.h"
#include "common/text.h"
#include "coordinator/api/api.h"
#include "coordinator/fleet/sandboxes.h"
#include "proto/guest-channel.h"

#define TASKS_IN_ALL_MAX (HTTP_CONNECTIONS_MAX / 2)

typedef struct Exec {
    HttpRequest *http;
    Task *task;
} Exec;

/* Takes `event`. */
static void write_event(Exec *exec, json_t *event) {
    _cleanup_free_ char *line = json_format(event, false);

    json_decref(event);
    http_stream_write(exec->http, line);
    http_stream_write(exec->http, "\n");
}

static bool has_room(void *userdata) {
    return http_stream_backlog(((const Exec *)userdata)->http) < 4 * TASK_WINDOW;
}

static void on_output(bool is_stderr, const void *data, size_t size, void *userdata) {
    _cleanup_free_ char *text = base64_encode(data, size);

    write_event(userdata, json_build("{ss}", is_stderr ? "stderr" : "stdout", text));
}

/* Only a write shows that a client has vanished. */
static void on_idle(void *userdata) {
    Exec *exec = userdata;

    if (http_stream_backlog(exec->http) == 0)
        write_event(exec, json_object());
}

static void on_end(unsigned exit_status, const char *error, void *userdata) {
    _cleanup_free_ Exec *exec = userdata;

    if (error)
        write_event(exec, json_build("{s{ss ss}}", "error", "code", "interrupted", "message", error));
    else
        write_event(exec, json_build("{si}", "exit_status", exit_status));
    http_stream_end(exec->http);
}

static void on_drained(void *userdata) {
    task_resume(((Exec *)userdata)->task);
}

static void on_closed(void *userdata) {
    _cleanup_free_ Exec *exec = userdata;

    task_cancel(exec->task);
}

static int check_command(Request *request, const Sandbox *sandbox, const Vector *argv) {
    size_t size = 0;

    VECTOR_FOREACH(const char, word, argv)
        size += strlen(word) + 1;
    if (size > TASK_ARGV_SIZE_MAX)
        return document_error(&request->body, "command", &request->error, "is longer than the limit of %s",
                              FORMAT_SIZE(TASK_ARGV_SIZE_MAX));

    if (sandbox_state(sandbox) == SANDBOX_REPORT__STATE__FAILED)
        return error_set(&request->error, -EBUSY, "sandbox %s has failed: %s", sandbox->name, sandbox->detail);
    if (sandbox->goal != SANDBOX_SPEC__GOAL__RUNNING)
        return error_set(&request->error, -EBUSY, "sandbox %s is not running; see `refit sandbox start`",
                         sandbox->name);
    if (request->api->tasks->all.count >= TASKS_IN_ALL_MAX)
        return error_set(&request->error, -EBUSY, "%d commands are running, which is the limit", TASKS_IN_ALL_MAX);
    return 0;
}

static int run_command(Request *request) {
    static const Field fields[] = {{"command", FIELD_LIST, 0, .required = true, .max = TASK_ARGV_SIZE_MAX}, {0}};
    _cleanup_vector_ Vector argv = {0};
    Sandbox *sandbox;
    Exec *exec;
    int r;

    r = request_read_body(request, fields, &argv);
    if (r >= 0)
        r = request_find_sandbox(request, &sandbox);
    if (r >= 0)
        r = check_command(request, sandbox, &argv);
    if (r < 0)
        return r;

    exec = new0(Exec);
    exec->http = request->http;
    exec->task =
        task_start(request->api->tasks, sandbox, &argv, &(TaskClient){has_room, on_output, on_idle, on_end, exec});
    http_stream_start(exec->http, "application/x-ndjson", on_drained, on_closed, exec);
    request_free(request);
    return 0;
}

const Route exec_routes[] = {
    {"POST", "/v1/sandboxes/*/exec", FOR_RUNNERS, run_command},
    {0},
};
