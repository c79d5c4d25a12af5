/* Each command runs below a small process of its own, which keeps track of all that the command starts.
 *
 * So those can be signalled and killed, also in another process group. The supervisor exits with the command's status
 * once all of them have ended. If some outlive the command, it tells its parent first. */
#pragma once

#include <signal.h>
#include <sys/types.h>

/* The signal that tells so. Its value is the command's exit status. */
#define SUPERVISOR_NOTICE (SIGRTMIN + 2)

/* Like fork(): the caller gets the supervisor's pid, and the command gets 0. If the supervisor cannot fork, it says so
 * on `stderr_fd` and exits with 126. */
pid_t supervisor_fork(int stderr_fd);

/* To the command's process group, or once it has ended to all that it left. Both of these do nothing for a pid of 0. */
void supervisor_signal(pid_t supervisor, int number);

/* The supervisor exits once the command and all that it started are dead. */
void supervisor_kill_all(pid_t supervisor);

/* Tells it that an orphan has ended, which may have been the last of its command's. */
void supervisor_nudge(pid_t supervisor);
