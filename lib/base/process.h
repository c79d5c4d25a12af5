/* Runs a helper program to its end, from an argument vector. It dies with its caller. */
#pragma once

#include <stdatomic.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct Process {
    const char *const *argv;        /* argv[0] is looked up in SYSTEM_PATH */
    const char *const *environment; /* added to PATH and LC_ALL=C; nothing is inherited */
    bool keeps_environment;         /* it gets the caller's in the place of all that, as a user's own tool needs */
    const char *folder;
    usec_t timeout_usec;          /* 0 for none */
    const atomic_bool *cancelled; /* soon after another thread sets it, the program is killed; may be NULL */

    /* Sees each line of standard output and error. A negative return kills the program, and is the result. */
    int (*on_line)(const char *line, void *userdata);
    void *userdata;
} Process;

/* Any exit status but 0 is an error, which quotes the program's last lines. */
int process_run(const Process *process, Error *error);

/* The full path of a program in SYSTEM_PATH. A name with a slash is only checked. */
int process_find(const char *name, char **ret, Error *error);

/* Raises the soft limit on open files to the hard one. The usual 1024 is only for programs that use select(). */
void process_raise_file_limit(void);

/* For a child between fork and exec: default signal handling, with nothing blocked. */
void process_reset_signals(void);
