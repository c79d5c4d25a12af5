/* What autopilot remembers from one round to the next. */
#pragma once

#include "lib/base/digest.h"
#include "lib/base/json.h"

typedef struct Logbook {
    char *path;
    int lock_fd;

    /* The newest release that it has taken up, and what became of that. */
    char release[64];
    Digest kernel;        /* once that is published */
    bool is_done;         /* nothing more is to be done for it */
    Digest failed_inputs; /* with which its build failed */
    Error build_failure;

    Error failure; /* of the last round */
    bool has_reported_failure, has_reported_end;
} Logbook;

/* Only one autopilot can have it open. */
int logbook_open(const char *folder, Logbook *logbook, Error *error);
int logbook_save(const Logbook *logbook, Error *error);
void logbook_done(Logbook *logbook);
