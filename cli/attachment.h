/* An attachment is the command line's side of a task in a sandbox: it writes the task's output to descriptors, and
 * sends input and signals back. */
#pragma once

#include "cli/command.h"

/* Refit's own failure, apart from any that a command is likely to exit with. `docker run` and timeout(1) use it too. */
#define EXIT_REFIT_FAILED 125

typedef struct Attachment {
    const char *sandbox;
    const char *method, *suffix; /* of the route below the sandbox */
    const json_t *body;

    int input_fd; /* -1 for none */
    int output_fd;
    bool raw_events;     /* print the events themselves */
    bool passes_signals; /* and the terminal's size */
    bool is_kept;        /* so SIGHUP and SIGTERM end only this client */
} Attachment;

/* Gives the task's exit status. */
int attachment_run(Invocation *invocation, const Attachment *attachment);

/* Adds "rows" and "columns", if standard input is a terminal that knows them. */
void add_terminal_size(json_t *body);
