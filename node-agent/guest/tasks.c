#include "node-agent/guest/tasks.h"

#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "node-agent/guest/command.h"
#include "node-agent/guest/credentials.h"
#include "node-agent/guest/jobs.h"
#include "node-agent/guest/services.h"
#include "node-agent/guest/sessions.h"
#include "node-agent/guest/supervisor.h"

#define ENDED_TASKS_MAX 32
#define ENDED_TASK_USEC USEC_PER_MINUTE

typedef enum TaskSort {
    SORT_WORK, /* a command or a copy, which holds up a drain */
    SORT_FORWARD,
    SORT_WATCHER, /* of a job, or of a folder */
    SORT_ATTACHMENT,
} TaskSort;

static TaskSort sort_of(TaskSpec__Kind kind) {
    if (kind == TASK_SPEC__KIND__CONNECT)
        return SORT_FORWARD;
    if (kind >= TASK_SPEC__KIND__SESSION && kind <= TASK_SPEC__KIND__COLLECT)
        return SORT_ATTACHMENT;
    if (kind == TASK_SPEC__KIND__LIST || kind == TASK_SPEC__KIND__WATCH)
        return SORT_WATCHER;
    return kind >= TASK_SPEC__KIND__LOGS && kind <= TASK_SPEC__KIND__SIGNAL ? SORT_WATCHER : SORT_WORK;
}

static size_t count_tasks(const Tasks *tasks, TaskSort sort) {
    size_t count = 0;

    VECTOR_FOREACH(const Task, task, &tasks->all)
        count += sort_of(task->kind) == sort;
    return count;
}

/* A job that holds up a drain can still be watched and killed. */
static bool has_room_for(const Tasks *tasks, TaskSpec__Kind kind) {
    static const size_t limits[] = {
        [SORT_WORK] = TASKS_MAX,
        [SORT_FORWARD] = TASK_FORWARDS_MAX,
        [SORT_WATCHER] = TASK_WATCHERS_MAX,
        [SORT_ATTACHMENT] = TASK_ATTACHMENTS_MAX,
    };
    TaskSort sort = sort_of(kind);
    bool is_new_work = sort == SORT_WORK || kind == TASK_SPEC__KIND__SESSION;

    return (tasks->accepting || !is_new_work) && count_tasks(tasks, sort) < limits[sort];
}

bool task_id_has_processes(const char *id) {
    return job_has_processes(id) || session_find_supervisor(id) > 0;
}

/* A detached or a kept command goes on under its task's id. */
static void end_credentials(const char *id) {
    if (!task_id_has_processes(id))
        credentials_end(id);
}

static void forget_ended(Tasks *tasks, usec_t now) {
    while (tasks->ended.count > 0) {
        Task *oldest = tasks->ended.items[0];

        if (tasks->ended.count <= ENDED_TASKS_MAX && now < oldest->asked_usec + ENDED_TASK_USEC)
            return;

        vector_remove_at(&tasks->ended, 0);
        task_free(oldest);
    }
}

static void task_remove(Tasks *tasks, Task *task) {
    bool has_ended = task_has_ended(task);

    session_detach(task);
    task_pass_streams_on(task);
    end_credentials(task->id);
    supervisor_kill_all(task->pid);
    vector_remove(&tasks->all, task);

    /* The kill takes a moment. If its input closed meanwhile, what was cut off would look whole to it. */
    if (task->pid > 0)
        vector_push(&tasks->dying, task);
    else if (task->streams.out.remembers && has_ended)
        vector_push(&tasks->ended, task);
    else
        task_free(task);
}

static Task *task_find(const Vector *tasks, const char *id) {
    VECTOR_FOREACH(Task, task, tasks)
        if (streq(task->id, id))
            return task;
    return NULL;
}

static int print_list(const Tasks *tasks) {
    _cleanup_json_ json_t *list = json_build("{s[]}", "tasks");
    _cleanup_free_ char *text = NULL;

    VECTOR_FOREACH(const Task, task, &tasks->all)
        if (task->command && task->pid > 0)
            json_array_append_new(json_at(list, "tasks"),
                                  JSON_OBJECT({"task", json_text(task->id)}, {"state", json_text("attached")},
                                              {"command", json_text(task->command)}));
    sessions_describe(json_at(list, "tasks"));
    jobs_describe(json_at(list, "tasks"));

    text = json_format(list, false);
    return write_all(STDOUT_FILENO, text, strlen(text));
}

static int run_task(const TaskRequest *request, const void *tasks, Error *error) {
    const TaskSpec *spec = request->start;

    if (spec->kind == TASK_SPEC__KIND__COMMAND)
        command_exec(spec, request->id);
    return spec->kind == TASK_SPEC__KIND__LIST ? print_list(tasks) : service_run(spec, error);
}

/* 0 if the name is a job's, or nobody's. */
static pid_t find_supervisor(const Tasks *tasks, const char *name) {
    const Task *task = task_find(&tasks->all, name);

    return task && task->pid > 0 ? task->pid : session_find_supervisor(name);
}

static Task *task_start(Tasks *tasks, const TaskRequest *request) {
    const TaskSpec *spec = request->start;
    pid_t signalled = spec->kind == TASK_SPEC__KIND__SIGNAL ? find_supervisor(tasks, spec->target) : 0;
    Task *task = task_new(request->id, spec);

    vector_push(&tasks->all, task);
    if (signalled > 0)
        supervisor_signal(signalled, (int)spec->number);
    else if (spec->kind == TASK_SPEC__KIND__DETACH)
        task->failure.code = job_start(task->id, spec, true, NULL, &task->failure.error);
    else if (sort_of(spec->kind) == SORT_ATTACHMENT)
        session_attach(task, request, tasks->epoll_fd);
    else
        task_spawn(task, request, tasks->epoll_fd, run_task, tasks);
    return task;
}

static Task *recall(Tasks *tasks, const char *id) {
    Task *task = task_find(&tasks->ended, id);

    if (task) {
        vector_remove(&tasks->ended, task);
        vector_push(&tasks->all, task);
    }
    return task;
}

static void refuse(const TaskRequest *request, GuestChannel *channel) {
    FromGuest message = FROM_GUEST__INIT;
    TaskReply reply = TASK_REPLY__INIT;

    reply.id = request->id;
    reply.state = request->start ? TASK_REPLY__STATE__NOT_STARTED : TASK_REPLY__STATE__LOST;
    message.task = &reply;
    guest_channel_queue(channel, &message);
}

/* Each request repeats the latest signals. */
static void take_signal(Task *task, const TaskSignal *signal) {
    if (signal->attachment == task->signal_attachment && signal->sequence <= task->signal_sequence)
        return;

    task->signal_attachment = signal->attachment;
    task->signal_sequence = signal->sequence;
    supervisor_signal(task->pid > 0 ? task->pid : session_supervisor(task), (int)signal->number);
}

void tasks_take_request(Tasks *tasks, const TaskRequest *request, GuestChannel *channel) {
    Task *task = task_find(&tasks->all, request->id);

    if (request->release) {
        if (task)
            task_remove(tasks, task);
        else
            end_credentials(request->id);
        return;
    }

    if (!task && request->resumes)
        task = recall(tasks, request->id);
    if (!task && request->start && has_room_for(tasks, request->start->kind))
        task = task_start(tasks, request);
    if (!task) {
        refuse(request, channel);
        return;
    }

    streams_take_request(&task->streams, request);
    session_take_request(task, request);
    for (size_t i = 0; i < request->n_signals; i++)
        take_signal(task, request->signals[i]);

    task->asked_usec = now_monotonic();
    task->reply_wanted = true;
    task->is_behind |= request->start || request->stdin_offset < task->streams.in.offset ||
                       request->stdout_offset < task->streams.out.offset ||
                       request->stderr_offset < task->streams.err.offset;
}

void tasks_follow_epoch(Tasks *tasks, uint64_t epoch) {
    for (size_t i = tasks->all.count; epoch > tasks->epoch && i-- > 0;)
        if (!((const Task *)tasks->all.items[i])->outlasts_epoch)
            task_remove(tasks, tasks->all.items[i]);
    tasks->epoch = MAX(tasks->epoch, epoch);
}

void tasks_note_end(Tasks *tasks, pid_t supervisor, uint32_t exit_status, bool leaves_processes) {
    VECTOR_FOREACH(Task, task, &tasks->dying)
        if (task->pid == supervisor) {
            vector_remove(&tasks->dying, task);
            task_free(task);
            return;
        }

    VECTOR_FOREACH(Task, task, &tasks->all)
        if (task->pid == supervisor)
            task_note_end(task, tasks->epoll_fd, exit_status, leaves_processes);
    sessions_note_end(supervisor, tasks->epoll_fd, exit_status, leaves_processes);
}

void tasks_detach_all(Tasks *tasks) {
    while (tasks->all.count > 0) {
        Task *task = tasks->all.items[0];

        if (task->command && task->pid > 0)
            task_detach(task, tasks->epoll_fd);
        task_remove(tasks, task);
    }
}

static void task_answer(Task *task, GuestChannel *channel) {
    const Stream *in = &task->streams.in, *out = &task->streams.out, *err = &task->streams.err;
    bool ended = task_has_ended(task);
    FromGuest message = FROM_GUEST__INIT;
    TaskReply reply = TASK_REPLY__INIT;

    if (!task->reply_wanted ||
        !(ended || task->is_behind || in->offset != task->told_stdin_offset || out->window.size + err->window.size > 0))
        return;

    ended &= stream_peek(out, &reply.stdout_offset, &reply.stdout_data);
    ended &= stream_peek(err, &reply.stderr_offset, &reply.stderr_data);
    reply.id = task->id;
    reply.state = ended ? TASK_REPLY__STATE__EXITED : TASK_REPLY__STATE__RUNNING;
    reply.exit_status = task->exit_status;
    reply.error = task->failure.error.message;
    reply.error_number = (uint32_t)-task->failure.code;
    reply.stdin_offset = in->offset;
    reply.tells_job_state = true;
    reply.cause = task_find_cause(task);
    reply.process_id = (uint32_t)task->process_id;
    reply.has_terminal = task->has_terminal;
    reply.leaves_processes = task->leaves_processes;

    message.task = &reply;
    if (guest_channel_queue(channel, &message) < 0)
        return;

    task->reply_wanted = task->is_behind = false;
    task->told_stdin_offset = in->offset;
}

usec_t tasks_pump(Tasks *tasks, GuestChannel *channel, usec_t now) {
    usec_t next = sessions_pump(now);

    for (size_t i = tasks->all.count; i-- > 0;) {
        Task *task = tasks->all.items[i];
        usec_t due = task->session ? UINT64_MAX : task_pump(task, now);

        next = MIN(next, due);
        task_answer(task, channel);

        if (now >= task->asked_usec + TASK_ABANDONED_USEC)
            task_remove(tasks, task);
        else
            next = MIN(next, task->asked_usec + TASK_ABANDONED_USEC);
    }

    forget_ended(tasks, now);
    return next;
}

bool tasks_hold_drain(const Tasks *tasks) {
    return count_tasks(tasks, SORT_WORK) > 0 || sessions_hold_drain();
}
