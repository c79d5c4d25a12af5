/* What every program does first and last. */
#pragma once

#include "lib/base/error.h"

#define EXIT_USAGE 2

/* Starts libsodium, and ignores SIGPIPE. */
void program_start(void);

/* For one that holds secrets: it dumps no core, and other processes of its user cannot read it. */
void program_hide_memory(void);

/* Logs a failure, and gives the exit status: 2 for bad input, 1 for another error, else `result` itself. */
int program_finish(int result, const Error *error);
