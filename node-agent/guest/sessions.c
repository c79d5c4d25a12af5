#include "node-agent/guest/sessions.h"

#include <sys/epoll.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "node-agent/guest/command.h"
#include "node-agent/guest/credentials.h"
#include "node-agent/guest/services.h"
#include "proto/guest-channel.h"

#define ENDED_SESSIONS_MAX 16

/* An edge asks every few seconds. One that has died must not hold the command up. */
#define SILENT_TASK_USEC (20 * USEC_PER_SEC)

typedef struct Session {
    Task *process;
    TaskSpec *spec;
    Vector attached; /* tasks */
} Session;

static Vector sessions; /* of those that have ended, the latest is last */

static bool is_command(const Session *session) {
    return session->spec->kind == TASK_SPEC__KIND__SESSION;
}

static size_t count_running(TaskSpec__Kind kind) {
    size_t count = 0;

    VECTOR_FOREACH(const Session, session, &sessions)
        count += session->spec->kind == kind && session->process->pid > 0;
    return count;
}

static Session *find_session(const char *name) {
    uint64_t number = 0;

    parse_uint(name, &number);
    VECTOR_FOREACH(Session, session, &sessions) {
        const Task *process = session->process;
        bool has_name = (number > 0 && number == (uint64_t)process->process_id) ||
                        (!isempty(name) && streq(name, session->spec->tag));

        if (streq(process->id, name) || (has_name && is_command(session) && process->pid > 0))
            return session;
    }
    return NULL;
}

static int run_session(const TaskRequest *request, const void *userdata, Error *error) {
    const TaskSpec *spec = request->start;
    int r;

    if (spec->kind == TASK_SPEC__KIND__WATCH_SESSION)
        return service_run(spec, error);

    r = command_enter(spec, request->id, error);
    if (r < 0)
        return r;

    task_note_beginning();
    command_exec_entered(spec);
}

static int open_session(const TaskRequest *request, int epoll_fd, Session **ret, Error *error) {
    Session *session;

    if (count_running(request->start->kind) >= SESSIONS_MAX) {
        credentials_end(request->id);
        return error_set(error, -EUSERS, "the sandbox has %d of those running, which is the limit", SESSIONS_MAX);
    }

    session = new0(Session);
    session->spec = message_clone(request->start);
    session->spec->is_resumable = false;
    session->process = task_new(request->id, session->spec);
    vector_push(&sessions, session);

    task_spawn(session->process, request, epoll_fd, run_session, NULL);
    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, session->process->notes_fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    if (session->process->pid == 0)
        credentials_end(request->id);

    *ret = session;
    return 0;
}

static int choose_session(const TaskRequest *request, int epoll_fd, Session **ret, Error *error) {
    const TaskSpec *spec = request->start;
    Session *session;

    if (spec->kind == TASK_SPEC__KIND__SESSION || spec->kind == TASK_SPEC__KIND__WATCH_SESSION)
        return open_session(request, epoll_fd, ret, error);

    session = find_session(spec->target);
    if (!session || (spec->kind == TASK_SPEC__KIND__FEED && session->process->pid == 0))
        return error_set(error, -ESRCH, "the sandbox has no kept command or watch %s", spec->target);

    *ret = session;
    return 0;
}

void session_attach(Task *task, const TaskRequest *request, int epoll_fd) {
    task->ends_input = request->start->ends_input;
    task->failure.code = choose_session(request, epoll_fd, &task->session, &task->failure.error);
    if (task->session)
        vector_push(&task->session->attached, task);
}

void session_detach(Task *task) {
    if (task->session)
        vector_remove(&TAKE_PTR(task->session)->attached, task);
}

void session_take_request(Task *task, const TaskRequest *request) {
    if (!task->session || (task->rows == request->rows && task->columns == request->columns))
        return;

    task->rows = request->rows;
    task->columns = request->columns;
    streams_resize(&task->session->process->streams, task->rows, task->columns);
}

pid_t session_supervisor(const Task *task) {
    return task->session ? task->session->process->pid : 0;
}

pid_t session_find_supervisor(const char *name) {
    const Session *session = find_session(name);

    return session ? session->process->pid : 0;
}

static json_t *describe_session(const Session *session) {
    const TaskSpec *spec = session->spec;
    json_t *arguments = json_array(), *environment = json_object();

    ARRAY_FOREACH(argument, spec->argv, spec->n_argv)
        json_array_append_new(arguments, json_exact_text(*argument));
    ARRAY_FOREACH(setting, spec->environment, spec->n_environment) {
        size_t length = strcspn(*setting, "=");

        json_object_setn_new(environment, *setting, length, json_exact_text(*setting + length + !!(*setting)[length]));
    }

    return JSON_OBJECT({"task", json_text(session->process->id)}, {"state", json_text("kept")},
                       {"command", json_text(session->process->command)},
                       {"pid", json_count((uint64_t)session->process->process_id)}, {"tag", json_text(spec->tag)},
                       {"clients", json_count(session->attached.count)}, {"terminal", json_boolean(spec->terminal)},
                       {"arguments", arguments}, {"environment", environment}, {"folder", json_text(spec->folder)});
}

void sessions_describe(json_t *list) {
    VECTOR_FOREACH(const Session, session, &sessions)
        if (is_command(session) && session->process->pid > 0 && session->process->process_id > 0)
            json_array_append_new(list, describe_session(session));
}

bool sessions_hold_drain(void) {
    return count_running(TASK_SPEC__KIND__SESSION) > 0;
}

void sessions_note_end(pid_t supervisor, int epoll_fd, uint32_t exit_status, bool leaves_processes) {
    VECTOR_FOREACH(const Session, session, &sessions)
        if (session->process->pid == supervisor) {
            task_note_end(session->process, epoll_fd, exit_status, leaves_processes);
            vector_remove(&sessions, session);
            vector_push(&sessions, session);
            return;
        }
}

static bool takes_output(const Task *task) {
    return task->kind == TASK_SPEC__KIND__SESSION || task->kind == TASK_SPEC__KIND__ATTACH;
}

static Stream *output_of(Task *task, bool is_stderr) {
    return is_stderr ? &task->streams.err : &task->streams.out;
}

/* Each of these gives how many bytes it has moved. */
static size_t share_output(const Session *session, bool is_stderr) {
    Stream *from = output_of(session->process, is_stderr);
    size_t size = from->window.size, takers = 0;

    VECTOR_FOREACH(Task, task, &session->attached)
        if (takes_output(task)) {
            size = MIN(size, TASK_WINDOW - output_of(task, is_stderr)->window.size);
            takers++;
        }
    if (takers == 0)
        size = is_command(session) && size == TASK_WINDOW && from->fd >= 0 ? TASK_WINDOW / 2 : 0;

    VECTOR_FOREACH(Task, task, &session->attached)
        if (takes_output(task))
            buffer_append(&output_of(task, is_stderr)->window, buffer_text(&from->window), size);
    stream_consume(from, size);
    return size;
}

static size_t take_input(Task *process, Task *task) {
    Stream *from = &task->streams.in, *to = &process->streams.in;
    size_t size = to->ends ? 0 : MIN(from->window.size, TASK_WINDOW - to->window.size);
    bool ends = task->ends_input && from->ends && size == from->window.size && !to->ends;

    buffer_append(&to->window, buffer_text(&from->window), size);
    stream_consume(from, size);
    to->ends |= ends;
    return size + ends;
}

static size_t collect_lines(Task *process, Task *task) {
    Stream *from = &process->streams.out;
    const char *end = memrchr(buffer_text(&from->window), '\n', from->window.size);
    size_t size = end ? (size_t)(end + 1 - from->window.data) : 0;

    buffer_append(&task->streams.out.window, from->window.data, size);
    stream_consume(from, size);
    return size;
}

static void end_with_session(const Task *process, Task *task) {
    task->exit_status = process->exit_status;
    task->failure = process->failure;
    task->cause = task_find_cause(process);
    task->leaves_processes = process->leaves_processes;
    session_detach(task);
}

static void fail_task(Task *task, int code, const char *reason) {
    task->failure.code = error_set(&task->failure.error, code, "%s", reason);
    session_detach(task);
}

static size_t serve_task(Task *process, Task *task, usec_t now) {
    const Streams *own = &task->streams, *shared = &process->streams;
    size_t moved = task->kind == TASK_SPEC__KIND__COLLECT ? collect_lines(process, task) : take_input(process, task);
    bool is_spent = task_has_ended(process) && shared->out.window.size + shared->err.window.size == 0;
    bool is_fed = own->in.ends && own->in.window.size == 0 && process->process_id > 0;

    task->is_behind |= task->process_id != process->process_id;
    task->process_id = process->process_id;
    task->has_terminal = shared->terminal;

    if (task->kind == TASK_SPEC__KIND__COLLECT ? moved > 0 || !task_has_ended(process) : !takes_output(task) && is_fed)
        session_detach(task);
    else if (takes_output(task) ? is_spent : task_has_ended(process))
        end_with_session(process, task);
    else if (MAX(own->out.window.size, own->err.window.size) == TASK_WINDOW &&
             now > task->asked_usec + SILENT_TASK_USEC)
        fail_task(task, -ECANCELED, "its client was away too long; attach again");
    else if (!takes_output(task) && shared->in.ends && own->in.window.size > 0)
        fail_task(task, -EINVAL, "the command's input is closed");
    return moved;
}

static usec_t pump(Session *session, usec_t now) {
    Task *process = session->process;
    _cleanup_vector_ Vector attached = {0};
    usec_t next = task_pump(process, now);
    size_t moved;

    /* After the streams, so that no output comes before the word that it has begun. */
    if (process->process_id == 0)
        task_read_notes(process);
    moved = share_output(session, false) + share_output(session, true);

    VECTOR_FOREACH(Task, task, &session->attached)
        vector_push(&attached, task);
    VECTOR_FOREACH(Task, task, &attached)
        moved += serve_task(process, task, now);

    if (moved > 0)
        return now;
    return session->attached.count > 0 ? MIN(next, now + SILENT_TASK_USEC) : next;
}

static void forget_ended(void) {
    size_t ended = 0;

    for (size_t i = sessions.count; i-- > 0;) {
        Session *session = sessions.items[i];

        if (session->process->pid > 0 || session->attached.count > 0 || ++ended <= ENDED_SESSIONS_MAX)
            continue;

        vector_remove_at(&sessions, i);
        task_pass_streams_on(session->process);
        task_free(session->process);
        message_free(session->spec);
        vector_done(&session->attached);
        free(session);
    }
}

usec_t sessions_pump(usec_t now) {
    usec_t next = UINT64_MAX;

    VECTOR_FOREACH(Session, session, &sessions) {
        usec_t due = pump(session, now);

        next = MIN(next, due);
    }

    forget_ended();
    return next;
}
