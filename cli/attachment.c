#include "cli/attachment.h"

#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/remote.h"
#include "cli/stream.h"
#include "lib/base/base64.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "proto/guest-channel.h"

#define EVENT_SIZE_MAX (8 * MIB)

/* A command may ignore signals, so this many of them end the client, and that kills the command. */
#define SIGNALS_TO_CANCEL 3

/* Every carrier sends an event every two seconds. */
#define SILENCE_USEC (15 * USEC_PER_SEC)

/* What the helper threads use. They may outlast the task, so this lasts as long as the process. */
typedef struct Backchannel {
    Stream stream;
    char *path; /* the task's */
    sigset_t signals;
    atomic_int last_signal;
} Backchannel;

static Backchannel backchannel = {.stream.mutex = PTHREAD_MUTEX_INITIALIZER};

typedef struct Reader {
    const Attachment *attachment;
    Buffer pending;
    json_t *end; /* the event with the exit status or the error */

    pthread_t feeder;
    bool has_feeder;
} Reader;

static void reader_done(Reader *reader) {
    if (reader->has_feeder)
        pthread_detach(reader->feeder);
    buffer_done(&reader->pending);
    json_decref(reader->end);
}

void add_terminal_size(json_t *body) {
    struct winsize size;

    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_row == 0 || size.ws_col == 0)
        return;

    json_object_set_new(body, "rows", json_count(size.ws_row));
    json_object_set_new(body, "columns", json_count(size.ws_col));
}

/* A task that has ended takes no input, which is no fault. Any other failure would leave it waiting for ever. */
static void *send_input(void *unused) {
    _cleanup_free_ char *path = xasprintf("%s/stdin", backchannel.path);
    Stream *stream = &backchannel.stream;
    const HttpCall call = {.method = "PUT",
                           .url = path,
                           .on_upload = stream_read_input,
                           .userdata = stream,
                           .cancelled = &stream->is_broken};
    Error error;
    int r = stream_follow_up(stream, call, &error);

    if (r >= 0 || r == -ENOENT || stream->is_broken)
        return NULL;

    if (r == -ENOTCONN || r == -EKEYREJECTED)
        stream->is_broken = true;
    else {
        log_error("cannot send the input: %s", error.message);
        stream_cancel(stream);
    }
    return NULL;
}

static void *send_signals(void *unused) {
    unsigned count = 0;

    for (int number; sigwait(&backchannel.signals, &number) == 0;) {
        _cleanup_free_ char *path = xasprintf("%s/%s", backchannel.path, number == SIGWINCH ? "resize" : "signal");
        _cleanup_json_ json_t *body =
            number == SIGWINCH ? json_object() : json_build("{ss}", "signal", sigabbrev_np(number));
        _cleanup_free_ char *text = NULL;

        if (number == SIGWINCH)
            add_terminal_size(body);
        else if (++count == SIGNALS_TO_CANCEL) {
            backchannel.last_signal = number;
            stream_cancel(&backchannel.stream);
        }

        text = json_format(body, false);
        stream_follow_up(&backchannel.stream, (HttpCall){.method = "POST", .url = path, .json_body = text}, NULL);
    }
    return NULL;
}

static int pass_signals(bool is_kept) {
    static const int passed[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};
    pthread_t thread;
    int r;

    sigemptyset(&backchannel.signals);
    ARRAY_FOREACH(number, passed, ELEMENTSOF(passed)) {
        struct sigaction action;

        if (is_kept && (*number == SIGHUP || *number == SIGTERM))
            continue;

        /* One that was ignored, as under nohup, stays so. */
        if (sigaction(*number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&backchannel.signals, *number);
    }
    pthread_sigmask(SIG_BLOCK, &backchannel.signals, NULL);

    r = -pthread_create(&thread, NULL, send_signals, NULL);
    if (r < 0)
        return r;

    return -pthread_detach(thread);
}

/* Each carrier names the task first. 1 if an earlier one has done so. */
static int take_task(Reader *reader, const char *task) {
    const Attachment *attachment = reader->attachment;
    _cleanup_free_ char *tasks = route("/v1/sandboxes/", attachment->sandbox, "/tasks/");
    bool is_known = backchannel.path;
    int r;

    if (!is_known)
        backchannel.path = route(tasks, task, NULL);
    if (!is_known && attachment->passes_signals) {
        r = pass_signals(attachment->is_kept);
        if (r < 0)
            return r;
    }

    if (attachment->input_fd >= 0 && !reader->has_feeder) {
        r = -pthread_create(&reader->feeder, NULL, send_input, NULL);
        if (r < 0)
            return r;

        reader->has_feeder = true;
    }
    return is_known;
}

static void on_break(void *userdata) {
    Reader *reader = userdata;

    buffer_done(&reader->pending);
    if (TAKE_VALUE(reader->has_feeder, false))
        pthread_join(reader->feeder, NULL);
}

/* Bytes pass through as they are, like ssh's. With no `fd` they are only counted. */
static int pass_output(const json_t *event, const char *key, int fd, uint64_t *offset) {
    _cleanup_buffer_ Buffer bytes = {0};

    if (base64_decode(json_text_at(event, key), &bytes) < 0)
        return -EBADMSG;

    *offset += bytes.size;
    return fd < 0 ? 0 : write_all(fd, bytes.data, bytes.size);
}

static int write_line(int fd, const char *text) {
    _cleanup_free_ char *line = xasprintf("%s\n", text);

    return write_all(fd, line, strlen(line));
}

static int take_event(const char *line, void *userdata) {
    Reader *reader = userdata;
    const Attachment *attachment = reader->attachment;
    _cleanup_json_ json_t *event = NULL;
    Stream *stream = &backchannel.stream;
    int r;

    if (json_parse("", line, strlen(line), &event, NULL) < 0)
        return -EBADMSG;
    if (!reader->end && (json_at(event, "exit_status") || json_at(event, "error")))
        reader->end = json_incref(event);

    stream->has_ended = reader->end;
    r = json_at(event, "task") ? take_task(reader, json_text_at(event, "task")) : 0;
    if (r != 0)
        return MIN(r, 0);

    r = pass_output(event, "stdout", attachment->raw_events ? -1 : attachment->output_fd, &stream->output_offsets[0]);
    if (r < 0)
        return r;

    r = pass_output(event, "stderr", attachment->raw_events ? -1 : STDERR_FILENO, &stream->output_offsets[1]);
    if (r < 0)
        return r;

    return attachment->raw_events && json_object_size(event) > 0 ? write_line(attachment->output_fd, line) : 0;
}

static int on_data(const void *data, size_t size, void *userdata) {
    Reader *reader = userdata;
    int r;

    r = buffer_append(&reader->pending, data, size);
    if (r < 0)
        return r;

    /* An event can be megabytes long, so look for whole lines only when one has just ended. */
    if (!memchr(data, '\n', size))
        return 0;
    return buffer_take_lines(&reader->pending, take_event, reader);
}

static void explain_exit(const Attachment *attachment, const json_t *end) {
    const char *cause = attachment->raw_events ? "" : json_text_at(end, "cause");

    if (streq(cause, "out-of-memory"))
        log_error(
            "sandbox %s ran out of memory, and its kernel killed the command; see --memory of `refit sandbox create`",
            attachment->sandbox);
    if (streq(cause, "needs-containers-profile"))
        log_warning(
            "the kernel of sandbox %s has no user namespaces, FUSE or Landlock; if the command needs them, use a "
            "channel with a kernel from `refit kernel build --profile containers`",
            attachment->sandbox);

    /* Only for a person, because a program may be reading standard error. */
    if (json_at(end, "background") && !attachment->raw_events && isatty(STDERR_FILENO))
        log_info("It left processes running. Their output is in `refit sandbox logs %s %s`.", attachment->sandbox,
                 basename(backchannel.path));
}

int attachment_run(Invocation *invocation, const Attachment *attachment) {
    _cleanup_(reader_done) Reader reader = {.attachment = attachment, .pending = BUFFER(EVENT_SIZE_MAX)};
    _cleanup_free_ char *path = route("/v1/sandboxes/", attachment->sandbox, attachment->suffix);
    _cleanup_free_ char *text = attachment->body ? json_format(attachment->body, false) : NULL;
    Stream *stream = &backchannel.stream;
    int r;

    r = remote_connect(invocation);
    if (r < 0)
        return r;

    api_client_init(&stream->api, xstrdup(invocation->api.url), invocation->api.token);
    stream->sandbox = attachment->sandbox;
    stream->input_fd = attachment->input_fd;
    stream->on_break = on_break;
    stream->userdata = &reader;
    r = stream_run(stream,
                   (HttpCall){
                       .method = attachment->method,
                       .url = path,
                       .json_body = text,
                       .on_data = on_data,
                       .userdata = &reader,
                       .silence_usec = SILENCE_USEC,
                   },
                   invocation->error);

    if (stream->is_cancelled && !reader.end)
        return backchannel.last_signal > 0 ? 128 + backchannel.last_signal : EXIT_REFIT_FAILED;

    /* Whoever read the output has had enough, as `head` does. */
    if (r == -EPIPE)
        return 128 + SIGPIPE;
    if (r < 0 && !reader.end)
        return r;

    if (streq(json_text_at(reader.end, "error.code"), "timeout")) {
        log_error("%s", json_text_at(reader.end, "error.message"));
        return TASK_TIMED_OUT_STATUS;
    }
    if (!json_at(reader.end, "exit_status"))
        return error_set(invocation->error, -EIO, "%s",
                         reader.end ? json_text_at(reader.end, "error.message")
                                    : "the output ended before the command did");

    explain_exit(attachment, reader.end);
    return (int)MIN(json_count_at(reader.end, "exit_status"), 255);
}
