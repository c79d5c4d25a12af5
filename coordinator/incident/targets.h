/* An operator's order to put sandboxes or a node into quarantine, or to release them. */
#pragma once

#include "coordinator/access/caller.h"

typedef struct QuarantineRequest {
    const char *sandbox, *selector, *node; /* one of them; a release may name only the incident */
    const char *reason;                    /* may be NULL */
    uint64_t incident;                     /* 0 to choose one, or to open one */
    bool stays_stopped;                    /* after a release */
} QuarantineRequest;

typedef struct Targets {
    Vector sandboxes;
    Node *node;
    bool node_is_told;  /* it was in touch, so it hears at once that it must freeze */
    Incident *incident; /* NULL for a release */
} Targets;

void targets_done(Targets *targets);

/* The caller frees `targets`, after a failure too. */
int targets_quarantine(Fleet *fleet, const Caller *caller, const QuarantineRequest *request, Targets *targets,
                       Error *error);
int targets_release(Fleet *fleet, const Caller *caller, const QuarantineRequest *request, Targets *targets,
                    Error *error);
