/* What autopilot remembers from one round to the next. */
#pragma once

#include "lib/base/digest.h"
#include "lib/base/json.h"

typedef struct AutopilotState {
    char *path;
    int lock_fd;

    /* The newest release that autopilot has started on, and how far it got. */
    char release[64];
    Digest kernel;        /* once that is published */
    bool is_done;         /* nothing more is to be done for it */
    Digest failed_inputs; /* with which its build failed */
    Error build_failure;

    Error failure; /* of the last round */
    bool has_reported_failure, has_reported_end;
} AutopilotState;

/* Locks the folder, so that only one autopilot uses it, and reads logbook.json there. */
int autopilot_state_open(const char *folder, AutopilotState *state, Error *error);
int autopilot_state_save(const AutopilotState *state, Error *error);
void autopilot_state_done(AutopilotState *state);
