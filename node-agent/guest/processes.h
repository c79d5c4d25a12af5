/* Reads processes and their descriptors from /proc. */
#pragma once

#include <sys/types.h>

typedef struct OpenFile {
    pid_t pid;
    int fd;           /* -1 for the process's program and its working folder */
    const char *link; /* its path in /proc */
    const char *target;
} OpenFile;

typedef struct Kin {
    pid_t parent, session;
} Kin;

/* Zeroes if the process has gone. */
Kin process_read_kin(pid_t pid);

/* For the outer half, while the sandbox is held still: every other process, or every file of those. Each stops at
 * the first negative result, and gives it. */
int processes_visit(int (*visit)(pid_t pid, void *userdata), void *userdata);
int processes_visit_files(int (*visit)(const OpenFile *file, void *userdata), void *userdata);
