/* refit sandbox exec, attach, tasks, wait, logs and kill. */
#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

#include "cli/attachment.h"
#include "cli/remote.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/machine/workload.h"

static int make_body(Invocation *invocation, json_t *body) {
    static const BodyKey keys[] = {
        {"env", "environment", AS_PAIRS},
        {"folder", "folder"},
        {"user", "user"},
        {"timeout", "timeout_seconds", AS_SECONDS},
        {"terminal", "terminal", AS_FLAG},
        {"detach", "detach", AS_FLAG},
        {"keep", "keep", AS_FLAG},
        {0},
    };
    json_t *command = json_array();

    json_object_set_new(body, "command", command);
    for (size_t i = 1; operand(invocation, i); i++)
        if (json_array_append_new(command, json_string(operand(invocation, i))) < 0)
            return error_set(invocation->error, -EINVAL, "word %zu of the command is not UTF-8", i);

    if (flag(invocation, "terminal"))
        add_terminal_size(body);
    return remote_fill_body(invocation, keys, body);
}

/* Reading a terminal from the background would stop this process, and /dev/null is not worth a request. */
static bool has_input(const Invocation *invocation) {
    _cleanup_free_ char *source = realpath("/dev/stdin", NULL);
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    int flags = fcntl(STDIN_FILENO, F_GETFL);

    return !flag(invocation, "no-stdin") && !(source && streq(source, "/dev/null")) && flags >= 0 &&
           (flags & O_ACCMODE) != O_WRONLY && (foreground <= 0 || foreground == getpgrp());
}

static int run_attached(Invocation *invocation, const char *suffix, json_t *body, bool is_kept) {
    Attachment attachment = {
        .sandbox = operand(invocation, 0),
        .method = "POST",
        .suffix = suffix,
        .body = body,
        .input_fd = -1,
        .output_fd = STDOUT_FILENO,
        .raw_events = invocation->json,
        .passes_signals = true,
        .is_kept = is_kept,
    };
    struct termios saved, raw;
    bool is_raw;
    int r;

    if (has_input(invocation)) {
        attachment.input_fd = STDIN_FILENO;
        json_object_set_new(body, "stdin", json_true());
    }

    is_raw = attachment.input_fd >= 0 && flag(invocation, "terminal") && tcgetattr(STDIN_FILENO, &saved) == 0;
    if (is_raw) {
        raw = saved;
        cfmakeraw(&raw);
        tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
    }

    r = attachment_run(invocation, &attachment);
    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &saved);
    return r;
}

/* These verbs pass on the command's exit status, so Refit's own failure needs a status other than 1. */
static int own_status_on_failure(const Invocation *invocation, int result) {
    if (result >= 0 || result == -EINVAL)
        return result;

    log_error("%s", invocation->error->message);
    return EXIT_REFIT_FAILED;
}

static int start_command(Invocation *invocation) {
    _cleanup_free_ char *path = route("/v1/sandboxes/", operand(invocation, 0), "/exec");
    _cleanup_json_ json_t *body = json_object(), *reply = NULL;
    int r;

    r = make_body(invocation, body);
    if (r < 0)
        return r;

    if (!flag(invocation, "detach"))
        return run_attached(invocation, "/exec", body, flag(invocation, "keep"));

    r = remote_call(invocation, "POST", path, body, &reply);
    if (r < 0)
        return r;

    return print_outcome(invocation->json, reply, "%s", json_text_at(reply, "task"));
}

static int run_exec(Invocation *invocation) {
    return own_status_on_failure(invocation, start_command(invocation));
}

static int run_attach(Invocation *invocation) {
    _cleanup_free_ char *suffix = route("/tasks/", operand(invocation, 1), "/attach");
    _cleanup_json_ json_t *body = json_object();

    if (flag(invocation, "terminal"))
        add_terminal_size(body);
    return own_status_on_failure(invocation, run_attached(invocation, suffix, body, true));
}

static int watch(Invocation *invocation, const char *what) {
    _cleanup_free_ char *suffix = route("/tasks/", text_or(operand(invocation, 1), WORKLOAD_COMMAND), what);

    return attachment_run(invocation, &(Attachment){
                                          .sandbox = operand(invocation, 0),
                                          .method = "GET",
                                          .suffix = suffix,
                                          .input_fd = -1,
                                          .output_fd = STDOUT_FILENO,
                                          .raw_events = invocation->json,
                                      });
}

static int run_wait(Invocation *invocation) {
    return own_status_on_failure(invocation, watch(invocation, "/wait"));
}

static int run_logs(Invocation *invocation) {
    int r = watch(invocation, flag(invocation, "follow") ? "/logs?follow=true" : "/logs");

    /* A positive result is the task's exit status, which `logs` does not pass on. */
    return MIN(r, 0);
}

static int run_kill(Invocation *invocation) {
    _cleanup_free_ char *tasks = route("/v1/sandboxes/", operand(invocation, 0), "/tasks/");
    _cleanup_free_ char *path = route(tasks, operand(invocation, 1), "/signal");
    _cleanup_json_ json_t *reply = NULL;
    int r;

    r = remote_post(invocation, path, NULL, NULL, (const BodyKey[]){{"signal", "signal"}, {0}}, &reply);
    if (r < 0)
        return r;

    return print_outcome(invocation->json, reply, "Signalled task %s.", json_text_at(reply, "task"));
}

static int run_tasks(Invocation *invocation) {
    static const Column columns[] = {{"TASK", "task"},       {"STATE", "state"},     {"PID", "pid"},
                                     {"CLIENTS", "clients"}, {"COMMAND", "command"}, {0}};
    _cleanup_free_ char *path = route("/v1/sandboxes/", operand(invocation, 0), "/tasks");

    return remote_list(invocation, path, "tasks", columns);
}

static const Option exec_options[] = {
    {"terminal", NULL, "Give it a terminal", .letter = 't'},
    {"env", "NAME=VALUE", "Set a variable", .repeats = true, .letter = 'e'},
    {"folder", "PATH", "Where it starts (default: the image's WORKDIR, or else its user's home)"},
    {"user", "USER[:GROUP]", "Whom it runs as, by name or number (default: the image's USER, or else root)",
     .letter = 'u'},
    {"timeout", "TIME", "Kill it and all that it started after this long, and exit with 124"},
    {"no-stdin", NULL, "Send it no input", .letter = 'n'},
    {"detach", NULL, "Print its task's id and return; see wait, logs and kill", .letter = 'd'},
    {"keep", NULL, "Let it go on if this client goes; see attach", .letter = 'k'},
    {0},
};

const Command exec_commands[] = {
    {
        .name = "sandbox exec",
        .operands = "NAME COMMAND...",
        .operands_min = 2,
        .operands_max = OPERANDS_UNLIMITED,
        .summary = "Run a command in a sandbox, and pass on its exit status",
        .example = "refit sandbox exec work -- uname -r",
        .options = exec_options,
        .run = run_exec,
    },
    {
        .name = "sandbox attach",
        .operands = "NAME TASK",
        .operands_min = 2,
        .operands_max = 2,
        .summary = "Attach again to a command that was started with --keep, by its task or its process id",
        .example = "refit sandbox attach work 3f9c2a1b7d4e8f60 --terminal",
        .options = (const Option[]){{"terminal", NULL, "It has a terminal, so pass on every key", .letter = 't'},
                                    {"no-stdin", NULL, "Send it no input", .letter = 'n'},
                                    {0}},
        .run = run_attach,
    },
    {
        .name = "sandbox tasks",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "List the commands that run in a sandbox, and those that left processes in the background",
        .example = "refit sandbox tasks work",
        .run = run_tasks,
    },
    {
        .name = "sandbox wait",
        .operands = "NAME [TASK]",
        .operands_min = 1,
        .operands_max = 2,
        .summary = "Wait for a detached task, or the sandbox's command, and pass on its exit status",
        .example = "refit sandbox wait work 3f9c2a1b7d4e8f60",
        .run = run_wait,
    },
    {
        .name = "sandbox logs",
        .operands = "NAME [TASK]",
        .operands_min = 1,
        .operands_max = 2,
        .summary = "Print the output of a detached task, or of the sandbox's command",
        .example = "refit sandbox logs work --follow",
        .options = (const Option[]){{"follow", NULL, "Go on until it ends", .letter = 'f'}, {0}},
        .run = run_logs,
    },
    {
        .name = "sandbox kill",
        .operands = "NAME TASK",
        .operands_min = 2,
        .operands_max = 2,
        .summary = "Send a task a signal",
        .example = "refit sandbox kill work 3f9c2a1b7d4e8f60 --signal KILL",
        .options = (const Option[]){{"signal", "NAME", "Which (default: TERM)", .letter = 's'}, {0}},
        .run = run_kill,
    },
    {0},
};
