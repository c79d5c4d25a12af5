/* Commands that no client waits on: detached tasks, and the sandbox's own command and hooks.
 *
 * A job's output and status are files on the sandbox's disk, outside its root. So they outlast a reboot, and
 * cost nobody else anything. */
#pragma once

#include <sys/types.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "proto/task.pb-c.h"

/* Of those that have ended, this many keep their files. */
#define JOBS_KEPT 100

/* `on_end` may be NULL. A job that is `awaited` holds up a drain. */
int job_start(const char *id, const TaskSpec *spec, bool awaited, void (*on_end)(uint32_t exit_status), Error *error);

bool job_is_running(const char *id);
bool jobs_hold_drain(void);

/* Whoever asks about those that still run will be told that a drain's deadline ended them. */
void jobs_note_cut_off(void);
void jobs_note_exit(pid_t pid, int wait_status);

/* Kills those whose time is up, and gives the next such time. */
usec_t jobs_enforce_deadlines(usec_t now);

/* Does a task of kind LOGS, FOLLOW, WAIT or SIGNAL, in a forked child. Gives its exit status. */
int job_serve(const TaskSpec *spec, Error *error);
