/* A client's side of a task whose events are streamed: output to descriptors, and input and signals back. */
#pragma once

#include "cli/command.h"

/* Refit's own failure, apart from any that a command is likely to exit with. `docker run` and timeout(1) use it too. */
#define EXIT_REFIT_FAILED 125

typedef struct Session {
    const char *sandbox;
    const char *method, *suffix; /* of the route below the sandbox */
    const json_t *body;

    int input_fd; /* -1 for none */
    int output_fd;
    bool raw_events;     /* print the events themselves */
    bool passes_signals; /* and the terminal's size */
} Session;

/* Gives the task's exit status. */
int session_run(Invocation *invocation, const Session *session);

/* Adds "rows" and "columns", if standard input is a terminal that knows them. */
void session_add_terminal_size(json_t *body);
