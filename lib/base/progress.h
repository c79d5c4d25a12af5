/* A line on standard error that shows how far something has got. On a terminal it is redrawn in place;
 * in a log it is repeated now and then. */
#pragma once

#include "lib/base/clock.h"

typedef struct Progress {
    usec_t log_interval_usec; /* 0 to log every change */
    usec_t shown_usec;
    char shown[256];
} Progress;

void progress_show(Progress *progress, uint64_t done, uint64_t total, const char *format, ...) _printf_(4, 5);

/* Clears the line, so that other output can follow. */
void progress_done(Progress *progress);
