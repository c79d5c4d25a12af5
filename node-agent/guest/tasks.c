#include "node-agent/guest/tasks.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/process.h"
#include "common/text.h"
#include "node-agent/guest/root.h"

/* A task that nobody has asked about for this long has lost its client. */
#define ABANDONED_USEC (10 * USEC_PER_MINUTE)

typedef struct Output {
    int fd;
    Buffer window;
    uint64_t offset;    /* of the window's first byte */
    uint64_t remaining; /* what may still be read: bounded once the command has exited */
} Output;

typedef struct Task {
    char *id;
    pid_t pid; /* 0 once it has exited */
    uint32_t exit_status;
    Output outputs[2];

    usec_t asked_usec;
    bool reply_wanted;
    bool start_unconfirmed;
} Task;

static void task_remove(Tasks *tasks, Task *task) {
    if (task->pid > 0 && kill(-task->pid, SIGKILL) < 0)
        kill(task->pid, SIGKILL);

    ARRAY_FOREACH(output, task->outputs, ELEMENTSOF(task->outputs)) {
        closep(&output->fd);
        buffer_done(&output->window);
    }
    vector_remove(&tasks->all, task);
    free(task->id);
    free(task);
}

static _Noreturn void become_command(const TaskRequest *request, const int write_fds[2]) {
    int null_fd = open("/dev/null", O_RDONLY);
    Vector argv = {0};

    process_reset_signals();
    if (setsid() < 0 || dup2(null_fd, 0) < 0 || dup2(write_fds[0], 1) < 0 || dup2(write_fds[1], 2) < 0 ||
        chroot(ROOT_PATH) < 0 || (chdir("/root") < 0 && chdir("/") < 0))
        _exit(126);
    closefrom(3);

    clearenv();
    setenv("PATH", SYSTEM_PATH, true);
    setenv("HOME", "/root", true);

    for (size_t i = 0; i < request->n_argv; i++)
        vector_push(&argv, request->argv[i]);
    execvp(request->argv[0], (char **)argv.items);

    int status = errno == ENOENT ? 127 : 126;
    dprintf(STDERR_FILENO, "cannot run %s: %m\n", request->argv[0]);
    _exit(status);
}

/* Returns the write end, or -1. */
static int output_open(Output *output, int epoll_fd) {
    int ends[2];

    *output = (Output){.fd = -1, .window = BUFFER(TASK_WINDOW), .remaining = UINT64_MAX};
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;

    output->fd = ends[0];
    fcntl(output->fd, F_SETFL, O_NONBLOCK);
    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, output->fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    return ends[1];
}

static Task *task_start(Tasks *tasks, const TaskRequest *request) {
    Task *task = new0(Task);
    _cleanup_close_ int stdout_fd = output_open(&task->outputs[0], tasks->epoll_fd);
    _cleanup_close_ int stderr_fd = output_open(&task->outputs[1], tasks->epoll_fd);

    task->id = xstrdup(request->id);
    vector_push(&tasks->all, task);

    task->pid = stdout_fd >= 0 && stderr_fd >= 0 ? fork() : -1;
    if (task->pid == 0)
        become_command(request, (int[]){stdout_fd, stderr_fd});
    if (task->pid < 0) {
        task_remove(tasks, task);
        return NULL;
    }
    return task;
}

static Task *task_find(const Tasks *tasks, const char *id) {
    VECTOR_FOREACH(Task, task, &tasks->all)
        if (streq(task->id, id))
            return task;
    return NULL;
}

static void output_acknowledge(Output *output, uint64_t offset) {
    if (offset < output->offset || offset - output->offset > output->window.size)
        return;

    buffer_consume(&output->window, offset - output->offset);
    output->offset = offset;
}

static void refuse(const TaskRequest *request, GuestChannel *channel) {
    FromGuest message = FROM_GUEST__INIT;
    TaskReply reply = TASK_REPLY__INIT;

    reply.id = request->id;
    reply.state = request->n_argv > 0 ? TASK_REPLY__STATE__NOT_STARTED : TASK_REPLY__STATE__LOST;
    message.task = &reply;
    guest_channel_queue(channel, &message);
}

void tasks_take_request(Tasks *tasks, const TaskRequest *request, GuestChannel *channel) {
    Task *task = task_find(tasks, request->id);

    if (request->release) {
        if (task)
            task_remove(tasks, task);
        return;
    }

    if (!task && request->n_argv > 0 && tasks->accepting && tasks->all.count < TASKS_MAX)
        task = task_start(tasks, request);
    if (!task) {
        refuse(request, channel);
        return;
    }

    output_acknowledge(&task->outputs[0], request->stdout_offset);
    output_acknowledge(&task->outputs[1], request->stderr_offset);
    task->asked_usec = now_monotonic();
    task->reply_wanted = true;
    task->start_unconfirmed = request->n_argv > 0;
}

void tasks_note_exit(Tasks *tasks, pid_t pid, int wait_status) {
    VECTOR_FOREACH(Task, task, &tasks->all) {
        if (task->pid != pid)
            continue;

        task->pid = 0;
        task->exit_status = WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);

        /* A process that it left in the background may hold the pipes for ever. Take what is there now. */
        ARRAY_FOREACH(output, task->outputs, ELEMENTSOF(task->outputs)) {
            int waiting = 0;

            ioctl(output->fd, FIONREAD, &waiting);
            output->remaining = (uint64_t)waiting;
        }
    }
}

static void output_fill(Output *output) {
    static char chunk[TASK_WINDOW];

    while (output->fd >= 0 && output->window.size < TASK_WINDOW) {
        ssize_t n = read(output->fd, chunk, MIN(TASK_WINDOW - output->window.size, output->remaining));

        if (n < 0 && errno == EAGAIN)
            return;
        if (n <= 0) {
            closep(&output->fd);
            return;
        }

        buffer_append(&output->window, chunk, (size_t)n);
        output->remaining -= (uint64_t)n;
    }
}

static void task_answer(Task *task, GuestChannel *channel) {
    const Output *out = &task->outputs[0], *err = &task->outputs[1];
    bool ended = task->pid == 0 && out->fd < 0 && err->fd < 0;
    FromGuest message = FROM_GUEST__INIT;
    TaskReply reply = TASK_REPLY__INIT;

    if (!task->reply_wanted || !(ended || task->start_unconfirmed || out->window.size > 0 || err->window.size > 0))
        return;

    reply.id = task->id;
    reply.state = ended ? TASK_REPLY__STATE__EXITED : TASK_REPLY__STATE__RUNNING;
    reply.exit_status = task->exit_status;
    reply.stdout_offset = out->offset;
    reply.stdout_data = (ProtobufCBinaryData){out->window.size, (uint8_t *)out->window.data};
    reply.stderr_offset = err->offset;
    reply.stderr_data = (ProtobufCBinaryData){err->window.size, (uint8_t *)err->window.data};

    message.task = &reply;
    task->reply_wanted = guest_channel_queue(channel, &message) < 0;
}

void tasks_pump(Tasks *tasks, GuestChannel *channel) {
    for (size_t i = tasks->all.count; i-- > 0;) {
        Task *task = tasks->all.items[i];

        output_fill(&task->outputs[0]);
        output_fill(&task->outputs[1]);
        task_answer(task, channel);

        if (now_monotonic() - task->asked_usec > ABANDONED_USEC)
            task_remove(tasks, task);
    }
}
