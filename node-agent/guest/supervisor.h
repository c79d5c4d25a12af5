/* Each command runs below a small process of its own, which adopts whatever the command orphans.
 *
 * So all that a command started can be found and killed, also in another process group. Guest kernels have
 * neither cgroups nor pid namespaces for that. The supervisor exits when the command does, with its status, and what
 * the command left in the background then runs on. */
#pragma once

#include <sys/types.h>

/* Like fork(): the caller gets the supervisor's pid, and the command gets 0. If the supervisor cannot fork, it says so
 * on `stderr_fd` and exits with 126. */
pid_t supervisor_fork(int stderr_fd);

/* To the command's process group. Both of these do nothing for a pid of 0. */
void supervisor_signal(pid_t supervisor, int number);

/* The supervisor exits once the command and all that it started are dead. */
void supervisor_kill_all(pid_t supervisor);
