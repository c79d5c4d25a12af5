/* Saves the sandbox's processes to its own disk, and restores them, with CRIU. For the outer half.
 *
 * Saving kills nothing. CRIU stops in its hook with the processes still held, and the disk is then frozen. So the agent
 * can end this VM and boot another on that disk, or copy the disk, or change its mind:
 *
 *     begin -> (the hook signals) -> seal -> release -> (CRIU exits) -> end
 *
 * A checkpoint counts only while its seal is on the disk, and the seal goes before any process runs again. So it is
 * used at most once, and never with files that have changed since. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

#include "lib/base/error.h"

#define CRIU_HOOK_NAME "criu-hook"
#define CRIU_TAR_NAME "tar"
#define CRIU_HOOK_SIGNAL SIGUSR1

/* Whether this kernel has what it takes. */
bool checkpoint_is_possible(void);

/* Has CRIU examine the kernel, which it otherwise does first thing when it is needed. */
void checkpoint_prepare(void);

/* Gives CRIU's pid. After a failure the processes run as before. */
pid_t checkpoint_begin(pid_t inner, Error *error);
int checkpoint_seal(uint64_t checkpoint, Error *error);
void checkpoint_release(pid_t hook);

/* Lets the processes run. If CRIU failed, `error` gets the reason. */
void checkpoint_end(int wait_status, Error *error);

/* For a stop, at any point. */
void checkpoint_abandon(void);

/* Gives the pid of the inner half. After a failure no process is left. */
pid_t checkpoint_restore(uint64_t checkpoint, Error *error);
void checkpoint_remove(void);

int checkpoint_hook_main(void);
