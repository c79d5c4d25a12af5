/* Commands that no client waits on: detached tasks, the sandbox's own command and hooks, and what an attached command
 * left running.
 *
 * A job's output and status are files on the sandbox's disk. So they outlast a reboot, and cost nobody else
 * anything. */
#pragma once

#include <sys/types.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/json.h"
#include "proto/task.pb-c.h"

/* Of those that have ended, this many keep their files. */
#define JOBS_KEPT 100

/* `on_end` may be NULL. A job that is `awaited` holds up a drain. */
int job_start(const char *id, const TaskSpec *spec, bool awaited, void (*on_end)(uint32_t exit_status), Error *error);

/* Added to an exit status. */
#define JOB_OUT_OF_MEMORY 256

/* Takes over an attached task's supervisor. With `exit_status` NULL, its command is still running. */
void job_adopt(const char *id, const char *command, pid_t supervisor, const uint32_t *exit_status);

/* Appends all that still comes from these two streams to that job's log. Either may be -1. They stay the caller's. */
void job_adopt_streams(const char *id, const int fds[2]);

/* The second is also true of one that has ended, and left some behind. */
bool job_is_running(const char *id);
bool job_has_processes(const char *id);

/* Appends those that have processes, as the API lists them. */
void jobs_describe(json_t *list);

bool jobs_hold_drain(void);

/* Whoever asks about those that still run will be told that a drain's deadline ended them. */
void jobs_note_cut_off(void);
/* For the end of a supervisor, or with `leaves_processes` of only its command. */
void jobs_note_end(pid_t supervisor, uint32_t exit_status, bool leaves_processes);

/* After any process has ended. */
void jobs_look_for_leftovers(void);

/* Kills those whose time is up, and gives the next such time. */
usec_t jobs_enforce_deadlines(usec_t now);

/* Does a task of kind LOGS, FOLLOW, WAIT or SIGNAL, in a forked child. Gives its exit status. */
int job_serve(const TaskSpec *spec, Error *error);
