#include "cli/session.h"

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
#define SIGNALS_TO_GIVE_UP 3

/* What the helper threads use. They are never joined, because one may be stuck reading a terminal, so this lasts
 * as long as the process. */
typedef struct Backchannel {
    ApiClient api;
    char *path; /* the task's */
    int input_fd;
    sigset_t signals;
    atomic_bool gives_up;
    atomic_int last_signal;
} Backchannel;

static Backchannel backchannel;

typedef struct Reader {
    const Session *session;
    Buffer pending;
    json_t *end; /* the event with the exit status or the error */
} Reader;

static void reader_done(Reader *reader) {
    buffer_done(&reader->pending);
    json_decref(reader->end);
}

void session_add_terminal_size(json_t *body) {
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
    int r = api_call(&backchannel.api, (HttpCall){"PUT", path, .upload_fd = &backchannel.input_fd}, NULL, &error);

    if (r < 0 && r != -ENOENT && !backchannel.gives_up) {
        log_error("cannot send the input: %s", error.message);
        backchannel.gives_up = true;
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
            session_add_terminal_size(body);
        else if (++count == SIGNALS_TO_GIVE_UP) {
            backchannel.last_signal = number;
            backchannel.gives_up = true;
        }
        api_send(&backchannel.api, "POST", path, body, NULL, NULL);
    }
    return NULL;
}

static int start_thread(void *(*run)(void *)) {
    pthread_t thread;

    return -(pthread_create(&thread, NULL, run, NULL) ?: pthread_detach(thread));
}

static int open_backchannel(const Session *session, const char *task) {
    static const int passed[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};
    _cleanup_free_ char *tasks = route("/v1/sandboxes/", session->sandbox, "/tasks/");
    int r = 0;

    backchannel.path = route(tasks, task, NULL);
    backchannel.input_fd = session->input_fd;

    if (session->passes_signals) {
        sigemptyset(&backchannel.signals);
        ARRAY_FOREACH(number, passed, ELEMENTSOF(passed)) {
            struct sigaction action;

            /* One that was ignored, as under nohup, stays so. */
            if (sigaction(*number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
                sigaddset(&backchannel.signals, *number);
        }
        pthread_sigmask(SIG_BLOCK, &backchannel.signals, NULL);
        r = start_thread(send_signals);
    }
    return r >= 0 && session->input_fd >= 0 ? start_thread(send_input) : r;
}

/* Bytes pass through as they are, like ssh's. */
static int pass_output(const json_t *event, const char *key, int fd) {
    _cleanup_buffer_ Buffer bytes = {0};
    int r = base64_decode(json_text_at(event, key), &bytes);

    return r < 0 ? -EBADMSG : write_all(fd, bytes.data, bytes.size);
}

static int write_line(int fd, const char *text) {
    _cleanup_free_ char *line = xasprintf("%s\n", text);

    return write_all(fd, line, strlen(line));
}

static int take_event(const char *line, void *userdata) {
    Reader *reader = userdata;
    const Session *session = reader->session;
    _cleanup_json_ json_t *event = NULL;
    int r;

    if (json_parse("", line, strlen(line), &event, NULL) < 0)
        return -EBADMSG;
    if (!reader->end && (json_at(event, "exit_status") || json_at(event, "error")))
        reader->end = json_incref(event);

    r = json_at(event, "task") && !backchannel.path ? open_backchannel(session, json_text_at(event, "task")) : 0;
    if (r >= 0 && session->raw_events)
        return json_object_size(event) > 0 ? write_line(session->output_fd, line) : 0;

    if (r >= 0)
        r = pass_output(event, "stdout", session->output_fd);
    return r < 0 ? r : pass_output(event, "stderr", STDERR_FILENO);
}

static int on_data(const void *data, size_t size, void *userdata) {
    Reader *reader = userdata;
    int r = buffer_append(&reader->pending, data, size);

    return r < 0 || !memchr(data, '\n', size) ? r : buffer_take_lines(&reader->pending, take_event, reader);
}

int session_run(Invocation *invocation, const Session *session) {
    _cleanup_(reader_done) Reader reader = {session, BUFFER(EVENT_SIZE_MAX)};
    _cleanup_free_ char *path = route("/v1/sandboxes/", session->sandbox, session->suffix);
    _cleanup_free_ char *text = session->body ? json_format(session->body, false) : NULL;
    int r;

    r = remote_connect(invocation);
    if (r < 0)
        return r;

    api_client_init(&backchannel.api, xstrdup(invocation->api.url), invocation->api.token);
    r = api_call(&invocation->api,
                 (HttpCall){session->method, path, .json_body = text, .on_data = on_data, .userdata = &reader,
                            .cancelled = &backchannel.gives_up},
                 NULL, invocation->error);

    if (atomic_exchange(&backchannel.gives_up, true) && !reader.end)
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
