/* What a forked child of refit-init does before it runs a command of the sandbox. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/vector.h"
#include "proto/task.pb-c.h"

/* NAME=VALUE, for every command in this sandbox. */
extern Vector sandbox_environment;

/* Calls setsid(), makes these three descriptors the standard streams, and closes the others but `kept_fd`, which
 * becomes 3. */
void command_take_streams(const int fds[3], int kept_fd, bool terminal);

/* Enters the sandbox's root as the task's user, in its folder, with its environment. `task` is the id of one that
 * may have tokens, or NULL. */
int command_enter(const TaskSpec *spec, const char *task, Error *error);

/* Like a shell, it complains on standard error and exits with 126 or 127 if it cannot. */
_Noreturn void command_exec(const TaskSpec *spec, const char *task);

/* 128 + N for signal N. */
uint32_t command_exit_status(int wait_status);
