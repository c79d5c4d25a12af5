#include "cli/exec.h"

#include <signal.h>
#include <unistd.h>

#include "cli/remote.h"
#include "common/base64.h"
#include "common/file.h"
#include "common/text.h"

#define EVENT_SIZE_MAX (8 * MIB)

typedef struct Stream {
    bool json;
    Buffer pending;
    json_t *end; /* the event with the exit status or the error */
} Stream;

static void stream_done(Stream *stream) {
    buffer_done(&stream->pending);
    json_decref(stream->end);
}

/* Bytes pass through as they are, like ssh's. */
static int pass_output(const json_t *event, const char *key, int fd) {
    _cleanup_buffer_ Buffer bytes = {0};
    int r = base64_decode(json_text_at(event, key), &bytes);

    return r < 0 ? -EBADMSG : write_all(fd, bytes.data, bytes.size);
}

static int take_event(Stream *stream, const char *line, size_t size) {
    _cleanup_json_ json_t *event = NULL;
    int r;

    if (json_parse("", line, size, &event, NULL) < 0)
        return -EBADMSG;
    if (!stream->end && (json_at(event, "exit_status") || json_at(event, "error")))
        stream->end = json_incref(event);

    if (stream->json)
        return json_object_size(event) > 0 ? write_all(STDOUT_FILENO, line, size + 1) : 0;

    r = pass_output(event, "stdout", STDOUT_FILENO);
    return r < 0 ? r : pass_output(event, "stderr", STDERR_FILENO);
}

static int on_data(const void *data, size_t size, void *userdata) {
    Stream *stream = userdata;
    int r = buffer_append(&stream->pending, data, size);

    for (const char *end; r >= 0 && (end = memchr(stream->pending.data, '\n', stream->pending.size));) {
        size_t length = (size_t)(end - stream->pending.data);

        r = take_event(stream, stream->pending.data, length);
        buffer_consume(&stream->pending, length + 1);
    }
    return r;
}

int exec_run(Invocation *invocation) {
    _cleanup_(stream_done) Stream stream = {invocation->json, BUFFER(EVENT_SIZE_MAX)};
    _cleanup_free_ char *path = route("/v1/sandboxes/", operand(invocation, 0), "/exec"), *text = NULL;
    _cleanup_json_ json_t *body = json_build("{s[]}", "command");
    int r;

    for (size_t i = 1; operand(invocation, i); i++)
        if (json_array_append_new(json_at(body, "command"), json_string(operand(invocation, i))) < 0)
            return error_set(invocation->error, -EINVAL, "word %zu of the command is not UTF-8", i);

    text = json_format(body, false);
    r = remote_connect(invocation);
    if (r >= 0)
        r = api_call(&invocation->api,
                     (HttpCall){"POST", path, .json_body = text, .on_data = on_data, .userdata = &stream}, NULL,
                     invocation->error);

    /* Whoever read the output has had enough, as `head` does. */
    if (r == -EPIPE)
        return 128 + SIGPIPE;
    if (r < 0)
        return r;

    if (!json_at(stream.end, "exit_status"))
        return error_set(invocation->error, -EIO, "%s",
                         stream.end ? json_text_at(stream.end, "error.message")
                                    : "the output ended before the command did");
    return (int)MIN(json_count_at(stream.end, "exit_status"), 255);
}
