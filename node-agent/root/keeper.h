/* A VMM's parent, which lives as long as the VMM does.
 *
 * The kernel tells only a process's parent what killed it, and a VMM outlives the agent that started it. So each has a
 * keeper, which drops its privileges, waits, and leaves a mark in the VM's folder if seccomp killed the VMM. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"
#include "node-agent/root/vm-record.h"

/* Like fork(), with these namespaces for the child. The caller gets the child's pid, but is not its parent. */
pid_t keeper_fork(const char *folder, uid_t uid, int namespaces, Error *error);

/* For a VMM that has ended. */
bool keeper_saw_seccomp_kill(const char *folder, const VmRecord *record);
