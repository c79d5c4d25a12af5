#include "cli/attachment.h"

#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/remote.h"
#include "lib/base/base64.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "proto/guest-channel.h"

#define EVENT_SIZE_MAX (8 * MIB)

/* A command may ignore signals, so this many of them end the client, and that kills the command. */
#define SIGNALS_TO_CANCEL 3

/* What the helper threads use. They are never joined, because one may be stuck reading a terminal, so this lasts
 * as long as the process. */
typedef struct Backchannel {
    ApiClient api;
    char *path; /* the task's */
    int input_fd;
    sigset_t signals;
    atomic_bool is_cancelled;
    atomic_int last_signal;
} Backchannel;

static Backchannel backchannel;

typedef struct Reader {
    const Attachment *attachment;
    Buffer pending;
    json_t *end; /* the event with the exit status or the error */
} Reader;

static void reader_done(Reader *reader) {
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
    Error error;
    int r = api_call(&backchannel.api, (HttpCall){.method = "PUT", .url = path, .upload_fd = &backchannel.input_fd},
                     NULL, &error);

    if (r < 0 && r != -ENOENT && !backchannel.is_cancelled) {
        log_error("cannot send the input: %s", error.message);
        backchannel.is_cancelled = true;
    }
    return NULL;
}

static void *send_signals(void *unused) {
    unsigned count = 0;

    for (int number; sigwait(&backchannel.signals, &number) == 0;) {
        _cleanup_free_ char *path = xasprintf("%s/%s", backchannel.path, number == SIGWINCH ? "resize" : "signal");
        _cleanup_json_ json_t *body =
            number == SIGWINCH ? json_object() : json_build("{ss}", "signal", sigabbrev_np(number));

        if (number == SIGWINCH)
            add_terminal_size(body);
        else if (++count == SIGNALS_TO_CANCEL) {
            backchannel.last_signal = number;
            backchannel.is_cancelled = true;
        }
        api_send(&backchannel.api, "POST", path, body, NULL, NULL);
    }
    return NULL;
}

static int start_thread(void *(*run)(void *)) {
    pthread_t thread;
    int r;

    r = -pthread_create(&thread, NULL, run, NULL);
    if (r < 0)
        return r;

    return -pthread_detach(thread);
}

static int open_backchannel(const Attachment *attachment, const char *task) {
    static const int passed[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};
    _cleanup_free_ char *tasks = route("/v1/sandboxes/", attachment->sandbox, "/tasks/");
    int r;

    backchannel.path = route(tasks, task, NULL);
    backchannel.input_fd = attachment->input_fd;

    if (attachment->passes_signals) {
        sigemptyset(&backchannel.signals);
        ARRAY_FOREACH(number, passed, ELEMENTSOF(passed)) {
            struct sigaction action;

            /* One that was ignored, as under nohup, stays so. */
            if (sigaction(*number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
                sigaddset(&backchannel.signals, *number);
        }
        pthread_sigmask(SIG_BLOCK, &backchannel.signals, NULL);
        r = start_thread(send_signals);
        if (r < 0)
            return r;
    }

    if (attachment->input_fd < 0)
        return 0;
    return start_thread(send_input);
}

/* Bytes pass through as they are, like ssh's. */
static int pass_output(const json_t *event, const char *key, int fd) {
    _cleanup_buffer_ Buffer bytes = {0};

    if (base64_decode(json_text_at(event, key), &bytes) < 0)
        return -EBADMSG;

    return write_all(fd, bytes.data, bytes.size);
}

static int write_line(int fd, const char *text) {
    _cleanup_free_ char *line = xasprintf("%s\n", text);

    return write_all(fd, line, strlen(line));
}

static int take_event(const char *line, void *userdata) {
    Reader *reader = userdata;
    const Attachment *attachment = reader->attachment;
    _cleanup_json_ json_t *event = NULL;
    int r;

    if (json_parse("", line, strlen(line), &event, NULL) < 0)
        return -EBADMSG;
    if (!reader->end && (json_at(event, "exit_status") || json_at(event, "error")))
        reader->end = json_incref(event);

    if (json_at(event, "task") && !backchannel.path) {
        r = open_backchannel(attachment, json_text_at(event, "task"));
        if (r < 0)
            return r;
    }

    if (attachment->raw_events)
        return json_object_size(event) > 0 ? write_line(attachment->output_fd, line) : 0;

    r = pass_output(event, "stdout", attachment->output_fd);
    if (r < 0)
        return r;

    return pass_output(event, "stderr", STDERR_FILENO);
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

int attachment_run(Invocation *invocation, const Attachment *attachment) {
    _cleanup_(reader_done) Reader reader = {.attachment = attachment, .pending = BUFFER(EVENT_SIZE_MAX)};
    _cleanup_free_ char *path = route("/v1/sandboxes/", attachment->sandbox, attachment->suffix);
    _cleanup_free_ char *text = attachment->body ? json_format(attachment->body, false) : NULL;
    int r;

    r = remote_connect(invocation);
    if (r < 0)
        return r;

    api_client_init(&backchannel.api, xstrdup(invocation->api.url), invocation->api.token);
    r = api_call(&invocation->api,
                 (HttpCall){
                     .method = attachment->method,
                     .url = path,
                     .json_body = text,
                     .on_data = on_data,
                     .userdata = &reader,
                     .cancelled = &backchannel.is_cancelled,
                 },
                 NULL, invocation->error);

    if (atomic_exchange(&backchannel.is_cancelled, true) && !reader.end)
        return backchannel.last_signal > 0 ? 128 + backchannel.last_signal : EXIT_REFIT_FAILED;

    /* Whoever read the output has had enough, as `head` does. */
    if (r == -EPIPE)
        return 128 + SIGPIPE;
    if (r < 0)
        return r;

    if (streq(json_text_at(reader.end, "error.code"), "timeout")) {
        log_error("%s", json_text_at(reader.end, "error.message"));
        return TASK_TIMED_OUT_STATUS;
    }
    if (!json_at(reader.end, "exit_status"))
        return error_set(invocation->error, -EIO, "%s",
                         reader.end ? json_text_at(reader.end, "error.message")
                                    : "the output ended before the command did");
    return (int)MIN(json_count_at(reader.end, "exit_status"), 255);
}
