/* Commands and watches that outlive their clients. Tasks attach to one, and have no process of their own.
 *
 * Each attached task gets all of the output, at the pace of the slowest. While there is none, a command runs on and the
 * end of its output is kept for the next; a watch waits instead, so that it drops no change. */
#pragma once

#include "lib/base/json.h"
#include "node-agent/guest/task.h"

/* For a task of one of the five kinds that proto/task.proto lists for sessions. A failure is kept in the task. */
void session_attach(Task *task, const TaskRequest *request, int epoll_fd);
void session_detach(Task *task);

/* Passes on the size of an attached task's terminal, when that has changed. */
void session_take_request(Task *task, const TaskRequest *request);

/* The supervisor of the session that this task is attached to, or of the one with that name. 0 if it does not run. */
pid_t session_supervisor(const Task *task);
pid_t session_find_supervisor(const char *name);

/* Appends the commands that run, as the API lists them. */
void sessions_describe(json_t *list);

bool sessions_hold_drain(void);
void sessions_note_end(pid_t supervisor, int epoll_fd, uint32_t exit_status, bool leaves_processes);

/* Gives the time at which it is next due. */
usec_t sessions_pump(usec_t now);
