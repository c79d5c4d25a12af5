#include "lib/edge/task-replies.h"

#include "lib/base/base64.h"
#include "lib/base/http-failure.h"
#include "lib/base/schema.h"
#include "lib/base/text.h"
#include "proto/guest-channel.h"

typedef struct Exchange {
    HttpRequest *http;
    Task *task; /* NULL once it has ended */
    const char *content_type;
    char id[NAME_LENGTH_MAX + 1];
    bool has_begun;
    bool reads_log; /* of a job that may have no exit status yet */

    TaskReply__Cause cause;
    bool leaves_processes;

    TaskAnswerer answer;
    void *answer_userdata;
    Buffer output; /* for that */
    bool is_too_long;
    const Buffer *input;

    /* With a streamed body. */
    bool owns_task, ends_input, has_body;
    uint64_t size;
    int result;
    char *failure;
} Exchange;

static void exchange_free(Exchange *exchange) {
    if (!exchange)
        return;

    buffer_done(&exchange->output);
    free(exchange->failure);
    free(exchange);
}
DEFINE_CLEANUP(Exchange *, exchange_free)

/* The guest chooses `result`, so it is mapped only to the statuses that say something about the guest. */
static int failure_code(int result) {
    static const struct {
        int result, code;
    } codes[] = {
        {.result = -ENOENT, .code = FAILURE_NO_SUCH_FILE},
        {.result = -ENOTDIR, .code = FAILURE_NO_SUCH_FILE},
        {.result = -ESRCH, .code = -ENOENT},
        {.result = -EACCES, .code = FAILURE_FILE_DENIED},
        {.result = -EPERM, .code = FAILURE_FILE_DENIED},
        {.result = -EROFS, .code = FAILURE_FILE_DENIED},
        {.result = -ENOSPC, .code = FAILURE_DISK_FULL},
        {.result = -EBADMSG, .code = -EINVAL},
        {.result = -EISDIR, .code = -EINVAL},
        {.result = -EEXIST, .code = -EEXIST},
        {.result = TASK_DROPPED, .code = -ENOTCONN},
    };

    ARRAY_FOREACH(entry, codes, ELEMENTSOF(codes))
        if (entry->result == result)
            return entry->code;
    return -EBUSY;
}

static const char *explain(const char *error) {
    return isempty(error) ? "it was killed in the sandbox" : error;
}

/* Takes `body`. */
static void respond(HttpRequest *http, json_t *body) {
    _cleanup_free_ char *text = json_format(body, false), *line = xasprintf("%s\n", text);

    json_decref(body);
    http_respond(http, 200, "application/json", line);
}

void reply_with_task(HttpRequest *http, const char *id) {
    respond(http, JSON_OBJECT({"task", json_text(id)}));
}

/* False if the task has ended well, and it is for the caller to say so. */
static bool answer_outcome(Exchange *exchange, int result, const char *error) {
    if (exchange->is_too_long)
        exchange->answer(-EIO, "the sandbox's answer is too long", &exchange->output, exchange->answer_userdata);
    else if (exchange->answer)
        exchange->answer(result > 0 ? -EIO : result, explain(error), &exchange->output, exchange->answer_userdata);
    else if (result != 0)
        http_fail(exchange->http, failure_code(result), explain(error));
    return exchange->answer || result != 0;
}

static void keep_output(bool is_stderr, const void *data, size_t size, void *userdata) {
    Exchange *exchange = userdata;

    if (exchange->answer && !is_stderr && buffer_append(&exchange->output, data, size) < 0)
        exchange->is_too_long = true;
}

static bool has_room(void *userdata) {
    return http_stream_backlog(((const Exchange *)userdata)->http) < TASK_WINDOW;
}

static void on_drained(void *userdata) {
    task_note_room(((Exchange *)userdata)->task);
}

static void on_closed(void *userdata) {
    _cleanup_(exchange_freep) Exchange *exchange = userdata;

    task_cancel(exchange->task);
}

static void begin_stream(Exchange *exchange) {
    if (TAKE_VALUE(exchange->has_begun, true))
        return;

    http_stream_start(exchange->http, exchange->content_type, on_drained, on_closed, exchange);
    http_stream_keep_short(exchange->http);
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

static void note_exit(const TaskReply *last, void *userdata) {
    Exchange *exchange = userdata;

    exchange->cause = last->cause;
    exchange->leaves_processes = last->leaves_processes;
}

static json_t *describe_exit(const Exchange *exchange, int exit_status) {
    json_t *event = json_build("{si}", "exit_status", exit_status);

    if (exchange->reads_log)
        json_object_set_new(event, "state", json_text("exited"));
    if (exchange->leaves_processes)
        json_object_set_new(event, "background", json_true());
    if (exchange->cause == TASK_REPLY__CAUSE__OUT_OF_MEMORY)
        json_object_set_new(event, "cause", json_text("out-of-memory"));
    if (exchange->cause == TASK_REPLY__CAUSE__NEEDS_CONTAINERS)
        json_object_set_new(event, "cause", json_text("needs-containers-profile"));
    return event;
}

static json_t *describe_end(const Exchange *exchange, int result, const char *error) {
    if (result >= 0)
        return describe_exit(exchange, result);
    if (exchange->reads_log && name_job_state(result))
        return json_build("{ss sn}", "state", name_job_state(result), "exit_status");
    return json_build("{s{ss so}}", "error", "code", name_failure(result), "message", json_text(error));
}

/* A task that was dropped has no last event, which tells its client to resume. */
static void write_last_event(int result, const char *error, void *userdata) {
    _cleanup_(exchange_freep) Exchange *exchange = userdata;

    if (result != TASK_DROPPED)
        write_event(exchange, describe_end(exchange, result, error));
    http_stream_end(exchange->http, result != TASK_DROPPED);
}

static void write_body(bool is_stderr, const void *data, size_t size, void *userdata) {
    if (is_stderr)
        return;

    begin_stream(userdata);
    http_stream_write(((Exchange *)userdata)->http, data, size);
}

/* A failure after the body has begun breaks the connection off. */
static void end_body(int result, const char *error, void *userdata) {
    _cleanup_(exchange_freep) Exchange *exchange = userdata;

    if (result != 0 && !exchange->has_begun) {
        answer_outcome(exchange, result, error);
        return;
    }

    begin_stream(exchange);
    http_stream_end(exchange->http, result == 0);
}

static void answer_done(int result, const char *error, void *userdata) {
    _cleanup_(exchange_freep) Exchange *exchange = userdata;

    if (!answer_outcome(exchange, result, error))
        reply_with_task(exchange->http, exchange->id);
}

/* No answer can be given during a body, so one that is ready early waits, and the rest of the body is dropped. */
static void answer_if_ready(Exchange *exchange) {
    if (!exchange->has_body || exchange->task)
        return;

    if (exchange->result == -ENOKEY && !exchange->owns_task)
        http_fail(exchange->http, exchange->result, exchange->failure);
    else if (!answer_outcome(exchange, exchange->result, exchange->failure))
        respond(exchange->http, JSON_OBJECT({"size", json_count(exchange->size)}));
    exchange_free(exchange);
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

    exchange->result = -ENOKEY;
    exchange->failure = xstrdup(TASK_TOKEN_ENDED_TEXT);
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
    _cleanup_(exchange_freep) Exchange *exchange = userdata;

    if (exchange->task)
        task_set_feeder(exchange->task, NULL);
    if (exchange->task && exchange->owns_task)
        task_cancel(exchange->task);
}

static bool feed(Exchange *exchange, const char *grantor) {
    TaskFeeder feeder = {
        .on_room = on_room,
        .on_gone = on_gone,
        .on_refused = exchange->owns_task ? NULL : on_refused,
        .userdata = exchange,
    };

    STRING_COPY(feeder.grantor.hex, grantor);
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
    exchange->result = result;
    exchange->failure = xstrdup(explain(error));
    if (result == TASK_DROPPED)
        http_hang_up(exchange->http);
    answer_if_ready(exchange);
}

static void pass_input(void *userdata) {
    Exchange *exchange = userdata;
    const Buffer *input = exchange->input;

    if (exchange->size < input->size)
        exchange->size += task_write(exchange->task, input->data + exchange->size, input->size - exchange->size);
    if (exchange->size == input->size)
        task_end_input(exchange->task);
}

/* libmicrohttpd does not watch a connection that waits for its answer. */
static void end_if_deserted(void *userdata) {
    Exchange *exchange = userdata;

    if (!exchange->answer || !http_client_has_gone(exchange->http))
        return;

    task_cancel(exchange->task);
    answer_done(-ECANCELED, "the client closed its connection", exchange);
}

static void do_nothing(void *userdata) {
}

static const TaskClient clients[] = {
    [REPLY_EVENTS] = {.on_end = write_last_event,
                      .has_room = has_room,
                      .on_output = write_output_event,
                      .on_exit = note_exit,
                      .on_idle = write_idle_event},
    [REPLY_OUTPUT] = {.on_end = end_body, .has_room = has_room, .on_output = write_body},
    [REPLY_WHEN_DONE] = {.on_end = answer_done, .on_output = keep_output, .on_idle = end_if_deserted},
    [REPLY_UPLOAD] = {.on_end = end_upload, .on_output = keep_output},
};

static void begin_reply(Exchange *exchange, const TaskCall *call) {
    STRING_COPY(exchange->id, call->spec->kind == TASK_SPEC__KIND__SIGNAL ? call->spec->target : call->start.id.hex);
    task_resize(exchange->task, call->rows, call->columns);

    if (call->form == REPLY_UPLOAD)
        feed(exchange, "");
    else if (call->input) {
        task_set_feeder(exchange->task,
                        &(TaskFeeder){.on_room = pass_input, .on_gone = do_nothing, .userdata = exchange});
        pass_input(exchange);
    } else if (!call->has_input)
        task_end_input(exchange->task);

    if (call->form == REPLY_EVENTS) {
        begin_stream(exchange);
        write_event(exchange, JSON_OBJECT({"task", json_text(exchange->id)}));
    }
}

int reply_to_call(Tasks *tasks, const TaskCall *call) {
    _cleanup_(exchange_freep) Exchange *exchange = new0(Exchange);
    TaskClient client = clients[call->form];
    int r;

    *exchange = (Exchange){
        .http = call->http,
        .content_type = call->form == REPLY_EVENTS ? "application/x-ndjson" : call->content_type,
        .reads_log = call->spec->kind == TASK_SPEC__KIND__LOGS,
        .owns_task = true,
        .ends_input = true,
        .answer = call->answer,
        .answer_userdata = call->userdata,
        .output = BUFFER(TASK_ANSWER_SIZE_MAX),
        .input = call->input,
    };
    client.userdata = exchange;
    r = task_start(tasks, &call->start, &client, &exchange->task, call->error);
    if (r < 0)
        return r;

    begin_reply(TAKE_PTR(exchange), call);
    return 0;
}

int reply_to_input(HttpRequest *http, Task *task, bool ends, const char *grantor, Error *error) {
    Exchange *exchange = xmemdup(&(Exchange){.http = http, .task = task, .ends_input = ends}, sizeof(Exchange));

    if (feed(exchange, grantor))
        return 0;

    free(exchange);
    return error_set(error, -EBUSY, "the task's input is closed, or another request is writing it");
}
