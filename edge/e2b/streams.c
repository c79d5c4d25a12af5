#include "edge/e2b/streams.h"

#include "edge/e2b/entries.h"
#include "edge/e2b/replies.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "proto/guest-channel.h"

#define TIMEOUT_MSEC_MAX (UINT64_C(1) << 40)

typedef struct Stream {
    GuestCall *call;
    Task *task;
    Buffer lines; /* of a watch */
    usec_t deadline_usec;
    bool has_begun, has_terminal, is_garbled;
} Stream;

static void stream_free(Stream *stream) {
    buffer_done(&stream->lines);
    free(stream);
}

static bool is_process(const Stream *stream) {
    return stream->call->route->form == FORM_PROCESS;
}

/* Takes `value`. */
static void send_event(const Stream *stream, const char *kind, json_t *value) {
    json_t *event = JSON_OBJECT({kind, value});

    stream_send(stream->call->http, is_process(stream) ? JSON_OBJECT({"event", event}) : event);
}

static void on_begin(const TaskReply *first, void *userdata) {
    Stream *stream = userdata;

    stream->has_begun = true;
    stream->has_terminal = first->has_terminal;
    send_event(stream, "start", JSON_OBJECT({"pid", json_count(first->process_id)}));
}

static void send_output(bool is_stderr, const void *data, size_t size, void *userdata) {
    const Stream *stream = userdata;
    _cleanup_free_ char *text = base64_encode(data, size);
    const char *name = is_stderr ? "stderr" : "stdout";

    if (stream->has_begun)
        send_event(stream, "data", JSON_OBJECT({stream->has_terminal ? "pty" : name, json_string_nocheck(text)}));
}

static void send_changes(bool is_stderr, const void *data, size_t size, void *userdata) {
    _cleanup_json_ json_t *lines = NULL, *messages = NULL;
    Stream *stream = userdata;

    if (is_stderr || stream->is_garbled)
        return;

    lines = buffer_append(&stream->lines, data, size) < 0 ? NULL : lines_take(&stream->lines, false);
    messages = stream->call->route->render(stream->call, lines);
    stream->is_garbled = !lines;
    stream->has_begun |= json_array_size(messages) > 0;
    JSON_FOREACH(message, messages)
        stream_send(stream->call->http, json_incref(message));
}

static bool has_room(void *userdata) {
    return http_stream_backlog(((const Stream *)userdata)->call->http) < TASK_WINDOW;
}

static void on_drained(void *userdata) {
    task_note_room(((Stream *)userdata)->task);
}

static void on_closed(void *userdata) {
    Stream *stream = userdata;

    task_cancel(stream->task);
    stream_free(stream);
}

static void give_up(Stream *stream, int failure, const char *message) {
    stream_finish(stream->call->http, failure, message);
    on_closed(stream);
}

/* The SDKs take no event before the first, so until then only the socket can show that the client has gone. */
static void on_idle(void *userdata) {
    Stream *stream = userdata;

    if (stream->is_garbled)
        give_up(stream, -EIO, "the sandbox's answer makes no sense");
    else if (now_monotonic() > stream->deadline_usec || http_client_has_gone(stream->call->http))
        give_up(stream, -ETIMEDOUT, "the call's time is up");
    else if (stream->has_begun && http_stream_backlog(stream->call->http) == 0)
        send_event(stream, "keepalive", json_object());
}

static json_t *describe_exit(int status) {
    json_t *end =
        json_build("{si sb so}", "exitCode", status, "exited", true, "status", json_sprintf("exit status %d", status));

    if (status != 0)
        json_object_set(end, "error", json_at(end, "status"));
    return end;
}

static void on_end(int result, const char *error, void *userdata) {
    Stream *stream = userdata;
    HttpRequest *http = stream->call->http;
    bool failed_to_start =
        stream->call->task.spec->kind == TASK_SPEC__KIND__SESSION && (result == -ENOENT || result == -ENOTDIR);

    if (result >= 0 && is_process(stream) && stream->has_begun) {
        send_event(stream, "end", describe_exit(result));
        stream_finish(http, 0, NULL);
    } else if (result == -ECANCELED && startswith(error, TASK_REMOVED_TEXT))
        stream_finish(http, FAILURE_NOT_RUNNING, "the sandbox was killed or reached its end of life");
    else if (result >= 0)
        stream_finish(http, -ECANCELED, "it was killed in the sandbox");
    else
        stream_finish(http, failed_to_start ? -EINVAL : result, error);
    stream_free(stream);
}

int stream_start(Tasks *tasks, GuestCall *call) {
    _cleanup_free_ Stream *stream = new0(Stream);
    bool is_watch = call->route->form == FORM_WATCH;
    const TaskClient client = {
        .on_end = on_end,
        .userdata = stream,
        .on_begin = is_watch ? NULL : on_begin,
        .has_room = has_room,
        .on_output = is_watch ? send_changes : send_output,
        .on_idle = on_idle,
    };
    uint64_t timeout_msec = 0;
    int r;

    parse_uint(http_header(call->http, "Connect-Timeout-Ms"), &timeout_msec);
    *stream = (Stream){
        .call = call,
        .lines = BUFFER(2 * TASK_WINDOW),
        .deadline_usec =
            timeout_msec > 0 ? now_monotonic() + MIN(timeout_msec, TIMEOUT_MSEC_MAX) * USEC_PER_MSEC : UINT64_MAX,
    };
    r = task_start(tasks, &call->task.start, &client, &stream->task, &call->error);
    if (r < 0)
        return r;

    task_resize(stream->task, call->task.rows, call->task.columns);
    task_end_input(stream->task);
    http_stream_start(call->http, CONNECT_STREAM_TYPE, on_drained, on_closed, TAKE_PTR(stream));
    http_stream_keep_short(call->http);
    return 0;
}

void stream_refuse(HttpRequest *http, int failure, const char *message) {
    http_stream_start(http, CONNECT_STREAM_TYPE, NULL, NULL, NULL);
    stream_finish(http, failure, message);
}
