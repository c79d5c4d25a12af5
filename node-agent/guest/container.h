/* The namespaces that the sandbox runs in, and the filesystems that it sees. Its root is a real one, and the
 * initramfs is not below it. It shares the machine's network and host name. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

/* What the program is called when it is the inner half. */
#define INNER_NAME "refit-sandbox"

/* Where that finds the socket on which it takes handovers. */
#define INNER_HANDOVER_FD 3

/* Starts the inner half in new namespaces, and gives its pid. */
pid_t container_start(Error *error);

/* Like fork(), with the child in that cgroup and in these new namespaces. */
pid_t container_fork(const char *cgroup, uint64_t clone_flags);

/* For a kernel that has only mount namespaces: the caller itself enters the sandbox's root, and leaves it again. */
int container_enter(Error *error);
void container_leave(void);
