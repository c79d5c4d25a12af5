/* One task in the guest, and its process. tasks.c has those that clients wait on, and sessions.c those that are kept.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/vector.h"
#include "node-agent/guest/streams.h"

/* What a task's process tells refit-init: that it has begun, why it failed, or a status too large to exit with. */
typedef struct TaskNote {
    pid_t pid; /* 0 unless it is the first of those */
    int code;
    Error error;
} TaskNote;

typedef struct Task {
    char *id;
    TaskSpec__Kind kind;
    char *command; /* NULL unless it is one */
    pid_t pid;     /* its supervisor's; 0 once it has exited */
    uint32_t exit_status;
    TaskReply__Cause cause;
    uint64_t oom_kills_before;
    Streams streams;

    /* Its standard output and error again, from the command's end until the client has had the last of them. */
    bool leaves_processes;
    int leftover_fds[2];

    int notes_fd;
    TaskNote failure;
    pid_t process_id; /* of a session, and of the tasks that are attached to it; 0 until it has begun */

    usec_t asked_usec, deadline_usec;
    bool timed_out, outlasts_epoch;
    uint64_t signal_attachment, signal_sequence; /* of the last one that was delivered */
    uint64_t told_stdin_offset;
    bool reply_wanted, is_behind; /* its edge lacks something that is not output */

    /* Of a task that has no process of its own. */
    struct Session *session; /* NULL once it has ended */
    bool ends_input, has_terminal;
    uint32_t rows, columns;
} Task;

/* With no process yet. */
Task *task_new(const char *id, const TaskSpec *spec);
void task_free(Task *task);

/* `run` is called in the new process, and gives its exit status. A failure is kept in the task. */
typedef int (*TaskRunner)(const TaskRequest *request, const void *userdata, Error *error);
void task_spawn(Task *task, const TaskRequest *request, int epoll_fd, TaskRunner run, const void *userdata);

/* In that process. */
void task_note_beginning(void);

void task_read_notes(Task *task);

/* Kills it if its time is up, and moves its streams. Gives the time at which that is next due. */
usec_t task_pump(Task *task, usec_t now);

/* For the end of its supervisor, or with `leaves_processes` of only its command. Those then go on as a job. */
void task_note_end(Task *task, int epoll_fd, uint32_t exit_status, bool leaves_processes);

/* Its command goes on as a job. */
void task_detach(Task *task, int epoll_fd);

/* From now on, what its leftovers write goes to their job's log. */
void task_pass_streams_on(Task *task);

bool task_has_ended(const Task *task);
TaskReply__Cause task_find_cause(const Task *task);
