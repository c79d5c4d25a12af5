/* Waiting for a node to do what was asked of a sandbox. */
#pragma once

#include "cli/remote.h"

typedef struct Action {
    const char *method, *suffix;
    const char *expected; /* the state that means success; NULL for any */
    bool boots;           /* success also needs the last move to have worked */
    bool restores;        /* and its processes to have come back */
    bool needs_node;      /* the state stays as it is, but the change needs a node that is not silent */
} Action;

/* Waits for the action to take effect, and leaves `*sandbox` as it ended up. */
int action_follow(Invocation *invocation, const Action *action, json_t **sandbox);
