#include "node-agent/guest/tasks.h"

#include <fcntl.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "node-agent/guest/command.h"
#include "node-agent/guest/credentials.h"
#include "node-agent/guest/jobs.h"
#include "node-agent/guest/services.h"
#include "node-agent/guest/streams.h"
#include "node-agent/guest/supervisor.h"

#define FAILURE_FD 3

/* What a service writes to FAILURE_FD if it fails. */
typedef struct Failure {
    int code;
    Error error;
} Failure;

typedef struct Task {
    char *id;
    bool holds_drain;
    pid_t pid; /* its supervisor's; 0 once it has exited */
    uint32_t exit_status;
    Streams streams;

    int failure_fd;
    Failure failure;

    usec_t asked_usec, deadline_usec;
    bool timed_out;
    uint64_t signal_sequence;
    uint64_t told_stdin_offset;
    bool reply_wanted, is_behind; /* the coordinator lacks something that is not output */
} Task;

static bool kind_holds_drain(TaskSpec__Kind kind) {
    return kind <= TASK_SPEC__KIND__DETACH ||
           (kind >= TASK_SPEC__KIND__READ_FILE && kind <= TASK_SPEC__KIND__WRITE_TREE);
}

/* A detached command goes on under its task's id. */
static void end_credentials(const char *id) {
    if (!job_is_running(id))
        credentials_end(id);
}

static void task_remove(Tasks *tasks, Task *task) {
    end_credentials(task->id);
    supervisor_kill_all(task->pid);
    streams_done(&task->streams);
    closep(&task->failure_fd);
    vector_remove(&tasks->all, task);
    free(task->id);
    free(task);
}

static _Noreturn void become_task(const TaskRequest *request, const int fds[3], int failure_fd) {
    const TaskSpec *spec = request->start;
    Failure failure = {0};

    command_take_streams(fds, failure_fd, spec->terminal);
    if (spec->kind == TASK_SPEC__KIND__COMMAND)
        command_exec(spec, request->id);

    failure.code = service_run(spec, &failure.error);
    if (failure.code < 0)
        write_all(FAILURE_FD, &failure, sizeof(failure));
    _exit(failure.code < 0 ? EXIT_FAILURE : failure.code);
}

static int fork_task(Task *task, const TaskRequest *request, const int fds[3]) {
    _cleanup_close_ int failure_write_fd = -1;
    int ends[2];
    pid_t pid;

    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -errno;
    task->failure_fd = ends[0];
    failure_write_fd = ends[1];

    pid = supervisor_fork(fds[2]);
    if (pid < 0)
        return -errno;
    if (pid == 0)
        become_task(request, fds, failure_write_fd);

    task->pid = pid;
    return 0;
}

static void close_three(int (*fds)[3]) {
    ARRAY_FOREACH(fd, *fds, 3)
        closep(fd);
}

static int spawn(Task *task, const TaskRequest *request, int epoll_fd) {
    _cleanup_(close_three) int fds[3] = {-1, -1, -1};
    int r;

    r = streams_open(&task->streams, request->start->terminal, epoll_fd, fds);
    if (r < 0)
        return error_set(&task->failure.error, r, "the sandbox cannot start a process: %m");

    streams_take_request(&task->streams, request);
    r = fork_task(task, request, fds);
    if (r < 0)
        return error_set(&task->failure.error, r, "the sandbox cannot start a process: %m");
    return 0;
}

static Task *task_start(Tasks *tasks, const TaskRequest *request) {
    const TaskSpec *spec = request->start;
    Task *task = new0(Task);

    *task = (Task){
        .id = xstrdup(request->id),
        .holds_drain = kind_holds_drain(spec->kind),
        .streams = {.in.fd = -1, .out.fd = -1, .err.fd = -1},
        .failure_fd = -1,
        .deadline_usec = spec->timeout_usec > 0 ? now_monotonic() + spec->timeout_usec : UINT64_MAX,
    };
    vector_push(&tasks->all, task);

    task->failure.code = spec->kind == TASK_SPEC__KIND__DETACH
                             ? job_start(task->id, spec, true, NULL, &task->failure.error)
                             : spawn(task, request, tasks->epoll_fd);
    return task;
}

static Task *task_find(const Tasks *tasks, const char *id) {
    VECTOR_FOREACH(Task, task, &tasks->all)
        if (streq(task->id, id))
            return task;
    return NULL;
}

static void refuse(const TaskRequest *request, GuestChannel *channel) {
    FromGuest message = FROM_GUEST__INIT;
    TaskReply reply = TASK_REPLY__INIT;

    reply.id = request->id;
    reply.state = request->start ? TASK_REPLY__STATE__NOT_STARTED : TASK_REPLY__STATE__LOST;
    message.task = &reply;
    guest_channel_queue(channel, &message);
}

void tasks_take_request(Tasks *tasks, const TaskRequest *request, GuestChannel *channel) {
    Task *task = task_find(tasks, request->id);

    if (request->release) {
        if (task)
            task_remove(tasks, task);
        else
            end_credentials(request->id);
        return;
    }

    /* A job that holds up a drain can still be watched and killed. */
    if (!task && request->start && (tasks->accepting || !kind_holds_drain(request->start->kind)) &&
        tasks->all.count < TASKS_MAX)
        task = task_start(tasks, request);
    if (!task) {
        refuse(request, channel);
        return;
    }

    streams_take_request(&task->streams, request);
    for (size_t i = 0; i < request->n_signals; i++)
        if (request->signals[i]->sequence > task->signal_sequence) {
            task->signal_sequence = request->signals[i]->sequence;
            supervisor_signal(task->pid, (int)request->signals[i]->number);
        }

    task->asked_usec = now_monotonic();
    task->reply_wanted = true;
    task->is_behind |= request->start || request->stdin_offset < task->streams.in.offset;
}

void tasks_follow_epoch(Tasks *tasks, uint64_t epoch) {
    while (epoch > tasks->epoch && tasks->all.count > 0)
        task_remove(tasks, tasks->all.items[0]);
    tasks->epoch = MAX(tasks->epoch, epoch);
}

void tasks_note_exit(Tasks *tasks, pid_t pid, int wait_status) {
    VECTOR_FOREACH(Task, task, &tasks->all) {
        if (task->pid != pid)
            continue;

        task->pid = 0;
        credentials_end(task->id);
        task->exit_status = task->timed_out ? TASK_TIMED_OUT_STATUS : command_exit_status(wait_status);
        streams_note_exit(&task->streams);

        if (read(task->failure_fd, &task->failure, sizeof(task->failure)) > 0)
            task->failure.error.message[ERROR_MESSAGE_SIZE - 1] = '\0';
        else if (task->timed_out)
            task->failure.code = error_set(&task->failure.error, -ETIMEDOUT, TASK_TIMED_OUT_TEXT);
    }
}

static void task_answer(Task *task, GuestChannel *channel) {
    const Stream *in = &task->streams.in, *out = &task->streams.out, *err = &task->streams.err;
    bool ended = task->pid == 0 && out->fd < 0 && err->fd < 0;
    FromGuest message = FROM_GUEST__INIT;
    TaskReply reply = TASK_REPLY__INIT;

    if (!task->reply_wanted ||
        !(ended || task->is_behind || in->offset != task->told_stdin_offset || out->window.size + err->window.size > 0))
        return;

    reply.id = task->id;
    reply.state = ended ? TASK_REPLY__STATE__EXITED : TASK_REPLY__STATE__RUNNING;
    reply.exit_status = task->exit_status;
    reply.error = task->failure.error.message;
    reply.error_number = (uint32_t)-task->failure.code;
    reply.stdin_offset = in->offset;
    reply.stdout_offset = out->offset;
    reply.stdout_data = (ProtobufCBinaryData){.len = out->window.size, .data = (uint8_t *)out->window.data};
    reply.stderr_offset = err->offset;
    reply.stderr_data = (ProtobufCBinaryData){.len = err->window.size, .data = (uint8_t *)err->window.data};
    reply.tells_job_state = true;

    message.task = &reply;
    if (guest_channel_queue(channel, &message) < 0)
        return;

    task->reply_wanted = task->is_behind = false;
    task->told_stdin_offset = in->offset;
}

usec_t tasks_pump(Tasks *tasks, GuestChannel *channel, usec_t now) {
    usec_t next = UINT64_MAX;

    for (size_t i = tasks->all.count; i-- > 0;) {
        Task *task = tasks->all.items[i];

        if (now < task->deadline_usec)
            next = MIN(next, task->deadline_usec);
        else if (!TAKE_VALUE(task->timed_out, true))
            supervisor_kill_all(task->pid);

        streams_pump(&task->streams);
        task_answer(task, channel);

        if (now >= task->asked_usec + TASK_ABANDONED_USEC)
            task_remove(tasks, task);
        else
            next = MIN(next, task->asked_usec + TASK_ABANDONED_USEC);
    }
    return next;
}

bool tasks_hold_drain(const Tasks *tasks) {
    VECTOR_FOREACH(const Task, task, &tasks->all)
        if (task->holds_drain)
            return true;
    return false;
}
