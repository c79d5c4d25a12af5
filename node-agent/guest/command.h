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

/* Once, in the sandbox's root. The image's user, folder and environment then apply where a task names none. */
void command_read_image_settings(void);

/* Becomes the task's user, in its folder, with its environment. `task` is the id of one that may have tokens, or
 * NULL. */
int command_enter(const TaskSpec *spec, const char *task, Error *error);

/* Like a shell, it complains on standard error and exits with 126 or 127 if it cannot. The second is for after
 * command_enter(). */
_Noreturn void command_exec(const TaskSpec *spec, const char *task);
_Noreturn void command_exec_entered(const TaskSpec *spec);

/* After command_enter(): a path may start with "~/". */
char *command_expand_home(const char *path);

/* 128 + N for signal N. */
uint32_t command_exit_status(int wait_status);

/* Its words, cut short, for a list. */
char *command_describe(const TaskSpec *spec);

/* For a command that has ended with this status, and began when the kernel's count was `oom_kills_before`. */
bool command_ran_out_of_memory(uint32_t exit_status, uint64_t oom_kills_before);
