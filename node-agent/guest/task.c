#include "node-agent/guest/task.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "node-agent/guest/activity.h"
#include "node-agent/guest/command.h"
#include "node-agent/guest/credentials.h"
#include "node-agent/guest/jobs.h"
#include "node-agent/guest/machine.h"
#include "node-agent/guest/supervisor.h"
#include "proto/guest-channel.h"

#define NOTES_FD 3

Task *task_new(const char *id, const TaskSpec *spec) {
    Task *task = new0(Task);

    *task = (Task){
        .id = xstrdup(id),
        .kind = spec->kind,
        .outlasts_epoch = spec->outlasts_epoch,
        .streams = streams_make(spec->is_resumable),
        .leftover_fds = {-1, -1},
        .notes_fd = -1,
        .deadline_usec = UINT64_MAX,
    };
    return task;
}

void task_free(Task *task) {
    closep(&task->notes_fd);
    streams_done(&task->streams);
    free(task->command);
    free(task->id);
    free(task);
}

void task_note_beginning(void) {
    write_all(NOTES_FD, &(TaskNote){.pid = getpid()}, sizeof(TaskNote));
}

static _Noreturn void exit_with(TaskNote *outcome) {
    if (outcome->code < 0 || outcome->code & JOB_OUT_OF_MEMORY)
        write_all(NOTES_FD, outcome, sizeof(*outcome));
    _exit(outcome->code < 0 ? EXIT_FAILURE : outcome->code & ~JOB_OUT_OF_MEMORY);
}

static void close_three(int (*fds)[3]) {
    ARRAY_FOREACH(fd, *fds, 3)
        closep(fd);
}

/* Like fork(). The child has its streams in place. */
static pid_t fork_process(Task *task, const TaskRequest *request, int epoll_fd) {
    _cleanup_(close_three) int fds[3] = {-1, -1, -1};
    _cleanup_close_ int notes_write_fd = -1;
    int ends[2], r;
    pid_t pid;

    r = streams_open(&task->streams, request->start->terminal, epoll_fd, fds);
    if (r < 0)
        return r;

    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -errno;
    task->notes_fd = ends[0];
    notes_write_fd = ends[1];

    streams_resize(&task->streams, request->rows, request->columns);
    pid = supervisor_fork(fds[2]);
    if (pid != 0)
        return pid < 0 ? -errno : pid;

    command_take_streams(fds, TAKE_FD(notes_write_fd), request->start->terminal);
    fds[0] = fds[1] = fds[2] = -1;
    return 0;
}

void task_spawn(Task *task, const TaskRequest *request, int epoll_fd, TaskRunner run, const void *userdata) {
    const TaskSpec *spec = request->start;
    pid_t pid = fork_process(task, request, epoll_fd);
    TaskNote outcome = {0};

    if (pid < 0) {
        task->failure.code = error_set(&task->failure.error, pid, "the sandbox cannot start a process: %m");
        return;
    }
    if (pid == 0) {
        outcome.code = run(request, userdata, &outcome.error);
        exit_with(&outcome);
    }

    task->pid = pid;
    task->command = task_runs_command(spec) ? command_describe(spec) : NULL;
    task->oom_kills_before = task->command ? activity_count_oom_kills() : UINT64_MAX;
    task->deadline_usec = spec->timeout_usec > 0 ? now_monotonic() + spec->timeout_usec : UINT64_MAX;
}

void task_read_notes(Task *task) {
    for (TaskNote note; read(task->notes_fd, &note, sizeof(note)) == sizeof(note);) {
        note.error.message[ERROR_MESSAGE_SIZE - 1] = '\0';
        if (note.pid > 0)
            task->process_id = note.pid;
        else
            task->failure = note;
    }
}

void task_pass_streams_on(Task *task) {
    job_adopt_streams(task->id, task->leftover_fds);
    closep(&task->leftover_fds[0]);
    closep(&task->leftover_fds[1]);
}

usec_t task_pump(Task *task, usec_t now) {
    if (now >= task->deadline_usec && !TAKE_VALUE(task->timed_out, true))
        supervisor_kill_all(task->pid);

    streams_pump(&task->streams);
    if (task->streams.out.fd < 0 && task->streams.err.fd < 0)
        task_pass_streams_on(task);
    return now < task->deadline_usec ? task->deadline_usec : UINT64_MAX;
}

/* Another process is to have them open, so closing alone would not end the watch. */
static void give_streams_up(Task *task, int epoll_fd, bool keeps_output) {
    epoll_ctl(epoll_fd, EPOLL_CTL_DEL, task->streams.in.fd, NULL);
    epoll_ctl(epoll_fd, EPOLL_CTL_DEL, task->streams.out.fd, NULL);
    epoll_ctl(epoll_fd, EPOLL_CTL_DEL, task->streams.err.fd, NULL);
    if (!keeps_output)
        return;

    task->leftover_fds[0] = fcntl(task->streams.out.fd, F_DUPFD_CLOEXEC, 0);
    task->leftover_fds[1] = fcntl(task->streams.err.fd, F_DUPFD_CLOEXEC, 0);
}

/* A terminal closes with its command, as a real one does. What refit-init's own tasks leave is of no use. */
static void take_leftovers(Task *task, int epoll_fd, pid_t supervisor) {
    if (!task->command || task->timed_out) {
        supervisor_kill_all(supervisor);
        return;
    }

    task->leaves_processes = true;
    job_adopt(task->id, task->command, supervisor, &task->exit_status);
    give_streams_up(task, epoll_fd, !task->streams.terminal);
}

void task_note_end(Task *task, int epoll_fd, uint32_t exit_status, bool leaves_processes) {
    pid_t supervisor = TAKE_VALUE(task->pid, 0);

    task->exit_status = task->timed_out ? TASK_TIMED_OUT_STATUS : exit_status;
    if (leaves_processes)
        take_leftovers(task, epoll_fd, supervisor);
    if (!job_has_processes(task->id))
        credentials_end(task->id);
    streams_note_exit(&task->streams);

    task_read_notes(task);
    closep(&task->notes_fd);
    if (task->failure.code == 0 && task->timed_out)
        task->failure.code = error_set(&task->failure.error, -ETIMEDOUT, TASK_TIMED_OUT_TEXT);
    if (task->failure.code > 0 || command_ran_out_of_memory(task->exit_status, task->oom_kills_before))
        task->cause = TASK_REPLY__CAUSE__OUT_OF_MEMORY;
    task->failure.code = MIN(task->failure.code, 0);
}

void task_detach(Task *task, int epoll_fd) {
    job_adopt(task->id, task->command, TAKE_VALUE(task->pid, 0), NULL);
    give_streams_up(task, epoll_fd, true);
}

bool task_has_ended(const Task *task) {
    return task->pid == 0 && !task->session && task->streams.out.fd < 0 && task->streams.err.fd < 0;
}

TaskReply__Cause task_find_cause(const Task *task) {
    bool has_complained = task->streams.out.has_complained || task->streams.err.has_complained;

    if (task->cause == TASK_REPLY__CAUSE__NO_CAUSE && task->command && task->exit_status != 0 && has_complained &&
        !path_exists(USER_NAMESPACE_PATH))
        return TASK_REPLY__CAUSE__NEEDS_CONTAINERS;
    return task->cause;
}
