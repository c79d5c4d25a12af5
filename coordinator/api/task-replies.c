#include "coordinator/api/task-replies.h"

#include "coordinator/api/reply.h"
#include "coordinator/fleet/sandboxes.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "proto/guest-channel.h"

static_assert(2 * TASKS_IN_ALL_MAX <= HTTP_CONNECTIONS_MAX,
              "each task needs a connection for its output and one for its input");

typedef struct Exchange {
    Request *request; /* NULL once the reply has begun */
    HttpRequest *http;
    Task *task; /* NULL once it has ended */
    const char *content_type;
    char id[NAME_LENGTH_MAX + 1];
    bool reads_log; /* of a job that may have no exit status yet */

    /* With a streamed body. */
    bool owns_task, ends_input, has_body;
    uint64_t size;
    int result;
} Exchange;

static int exchange_start(Request *request, const TaskSpec *spec, TaskClient client, Exchange **ret) {
    _cleanup_free_ Exchange *exchange = new0(Exchange);
    Sandbox *sandbox;
    int r;

    r = sandbox_find(request->api->fleet, &request->caller, request->parameter, &sandbox, &request->error);
    if (r < 0)
        return r;

    client.userdata = exchange;
    r = task_start(request->api->tasks, &request->caller, sandbox, spec, &client, &exchange->task, &request->error);
    if (r < 0)
        return r;

    exchange->request = request;
    exchange->http = request->http;
    STRING_COPY(exchange->id, task_id(exchange->task));
    *ret = TAKE_PTR(exchange);
    return 0;
}

/* The guest chooses `result`, so it is mapped only to the statuses that say something about the guest. */
static int failure_code(Request *request, int result, const char *error) {
    int code = -EBUSY;

    if (result == -ENOENT)
        code = -ENOENT;
    else if (result == -EBADMSG || result == -EISDIR)
        code = -EINVAL;
    return error_set(&request->error, code, "%s", isempty(error) ? "it was killed in the sandbox" : error);
}

static bool has_room(void *userdata) {
    return http_stream_backlog(((const Exchange *)userdata)->http) < 2 * TASK_WINDOW;
}

static void on_drained(void *userdata) {
    task_resume(((Exchange *)userdata)->task);
}

static void on_closed(void *userdata) {
    _cleanup_free_ Exchange *exchange = userdata;

    task_cancel(exchange->task);
}

static void begin_stream(Exchange *exchange) {
    if (!exchange->request)
        return;

    http_stream_start(exchange->http, exchange->content_type, on_drained, on_closed, exchange);
    request_free(TAKE_PTR(exchange->request));
}

/* Takes `event`. */
static void write_event(Exchange *exchange, json_t *event) {
    _cleanup_free_ char *line = json_format(event, false);

    json_decref(event);
    http_stream_write(exchange->http, line, strlen(line));
    http_stream_write(exchange->http, "\n", 1);
}

static void write_output_event(bool is_stderr, const void *data, size_t size, void *userdata) {
    _cleanup_free_ char *text = base64_encode(data, size);
    const char *opening = is_stderr ? "{\"stderr\":\"" : "{\"stdout\":\"";
    HttpRequest *http = ((Exchange *)userdata)->http;

    http_stream_write(http, opening, strlen(opening));
    http_stream_write(http, text, strlen(text));
    http_stream_write(http, "\"}\n", 3);
}

/* Only a write shows that a client has vanished. */
static void write_idle_event(void *userdata) {
    if (http_stream_backlog(((Exchange *)userdata)->http) == 0)
        write_event(userdata, json_object());
}

/* NULL if the result is an exit status or a failure. */
static const char *name_job_state(int result) {
    switch (result) {
    case -EINPROGRESS:
        return "running";
    case -EINTR:
        return "interrupted";
    case -ENODATA:
        return "unknown";
    default:
        return NULL;
    }
}

static const char *name_failure(int result) {
    if (result == -ETIMEDOUT)
        return "timeout";
    return result == -ECANCELED ? "interrupted" : "failed";
}

static json_t *describe_end(const Exchange *exchange, int result, const char *error) {
    if (exchange->reads_log && result >= 0)
        return json_build("{ss si}", "state", "exited", "exit_status", result);
    if (exchange->reads_log && name_job_state(result))
        return json_build("{ss sn}", "state", name_job_state(result), "exit_status");
    if (result >= 0)
        return json_build("{si}", "exit_status", result);
    return json_build("{s{ss so}}", "error", "code", name_failure(result), "message", json_text(error));
}

static void write_last_event(int result, const char *error, void *userdata) {
    _cleanup_free_ Exchange *exchange = userdata;

    write_event(exchange, describe_end(exchange, result, error));
    http_stream_end(exchange->http, true);
}

int reply_with_events(Request *request, const TaskSpec *spec, Task **ret) {
    const TaskClient client = {
        .on_end = write_last_event,
        .has_room = has_room,
        .on_output = write_output_event,
        .on_idle = write_idle_event,
    };
    Exchange *exchange;
    int r;

    r = exchange_start(request, spec, client, &exchange);
    if (r < 0)
        return r;

    exchange->content_type = "application/x-ndjson";
    exchange->reads_log = spec->kind == TASK_SPEC__KIND__LOGS;
    begin_stream(exchange);
    write_event(exchange, json_build("{ss}", "task", exchange->id));
    *ret = exchange->task;
    return 0;
}

static void write_body(bool is_stderr, const void *data, size_t size, void *userdata) {
    if (is_stderr)
        return;

    begin_stream(userdata);
    http_stream_write(((Exchange *)userdata)->http, data, size);
}

static void end_body(int result, const char *error, void *userdata) {
    _cleanup_free_ Exchange *exchange = userdata;

    if (result != 0 && exchange->request) {
        request_fail(exchange->request, failure_code(exchange->request, result, error));
        return;
    }

    begin_stream(exchange);
    http_stream_end(exchange->http, result == 0);
}

int reply_with_output(Request *request, const TaskSpec *spec, const char *content_type) {
    const TaskClient client = {.on_end = end_body, .has_room = has_room, .on_output = write_body};
    Exchange *exchange;
    int r;

    r = exchange_start(request, spec, client, &exchange);
    if (r < 0)
        return r;

    exchange->content_type = content_type;
    task_end_input(exchange->task);
    return 0;
}

static void answer_done(int result, const char *error, void *userdata) {
    _cleanup_free_ Exchange *exchange = userdata;

    if (result != 0)
        request_fail(exchange->request, failure_code(exchange->request, result, error));
    else
        request_reply(exchange->request, 200, json_build("{ss}", "task", exchange->id));
}

int reply_when_done(Request *request, const TaskSpec *spec, const char *id) {
    Exchange *exchange;
    int r;

    r = exchange_start(request, spec, (TaskClient){.on_end = answer_done}, &exchange);
    if (r < 0)
        return r;

    task_end_input(exchange->task);
    if (id)
        STRING_COPY(exchange->id, id);
    return 0;
}

/* No answer can be given during a body, so one that is ready early waits, and the rest of the body is dropped. */
static void answer_if_ready(Exchange *exchange) {
    if (!exchange->has_body || exchange->task)
        return;

    if (exchange->result < 0)
        request_fail(exchange->request, exchange->result);
    else
        request_reply(exchange->request, 200, JSON_OBJECT({"size", json_count(exchange->size)}));
    free(exchange);
}

static size_t take_body(const void *data, size_t size, void *userdata) {
    Exchange *exchange = userdata;
    size_t taken = exchange->task ? task_write(exchange->task, data, size) : size;

    exchange->size += taken;
    return taken;
}

static void on_room(void *userdata) {
    http_sink_resume(((Exchange *)userdata)->http);
}

static void on_gone(void *userdata) {
    Exchange *exchange = userdata;

    exchange->task = NULL;
    http_sink_hurry(exchange->http);
}

static void on_refused(void *userdata) {
    Exchange *exchange = userdata;

    exchange->result = error_set(&exchange->request->error, -ENOKEY, TASK_TOKEN_ENDED_TEXT);
    on_gone(exchange);
}

static void on_body_end(void *userdata) {
    Exchange *exchange = userdata;

    exchange->has_body = true;
    if (exchange->task) {
        task_set_feeder(exchange->task, NULL);
        if (exchange->ends_input)
            task_end_input(exchange->task);
        exchange->task = exchange->owns_task ? exchange->task : NULL;
    }
    answer_if_ready(exchange);
}

/* Input that was cut off must not look whole, so it is not ended. */
static void on_body_lost(void *userdata) {
    _cleanup_free_ Exchange *exchange = userdata;

    if (exchange->task)
        task_set_feeder(exchange->task, NULL);
    if (exchange->task && exchange->owns_task)
        task_cancel(exchange->task);
    request_free(exchange->request);
}

static bool feed(Exchange *exchange) {
    const TaskFeeder feeder = {
        .on_room = on_room,
        .on_gone = on_gone,
        .on_refused = exchange->owns_task ? NULL : on_refused,
        .userdata = exchange,
        .token_hash = exchange->request->caller.token_hash,
    };

    if (!task_set_feeder(exchange->task, &feeder))
        return false;

    http_accept_stream(exchange->http, &(HttpSink){
                                           .on_data = take_body,
                                           .on_end = on_body_end,
                                           .on_lost = on_body_lost,
                                           .userdata = exchange,
                                       });
    return true;
}

static void end_upload(int result, const char *error, void *userdata) {
    Exchange *exchange = userdata;

    exchange->task = NULL;
    exchange->result = result != 0 ? failure_code(exchange->request, result, error) : 0;
    answer_if_ready(exchange);
}

int reply_to_upload(Request *request, const TaskSpec *spec) {
    Exchange *exchange;
    int r;

    r = exchange_start(request, spec, (TaskClient){.on_end = end_upload}, &exchange);
    if (r < 0)
        return r;

    exchange->owns_task = true;
    exchange->ends_input = true;
    feed(exchange);
    return 0;
}

int reply_to_input(Request *request, Task *task, bool ends) {
    Exchange *exchange = xmemdup(
        &(Exchange){
            .request = request,
            .http = request->http,
            .task = task,
            .ends_input = ends,
        },
        sizeof(Exchange));

    if (feed(exchange))
        return 0;

    free(exchange);
    return error_set(&request->error, -EBUSY, "the task's input is closed, or another request is writing it");
}
