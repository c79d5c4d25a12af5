/* A call of E2B's control API, which becomes a few calls of Refit's own, with the caller's token.
 *
 * Its steps run on a worker, and block. A step that has to wait returns, and is run again a little later. */
#pragma once

#include "lib/base/document.h"
#include "lib/client/api-client.h"

#define STEP_AGAIN 1

typedef struct ControlCall ControlCall;

/* 0 when the call is done, STEP_AGAIN, or a negative errno. */
typedef int (*Step)(ControlCall *call);

struct ControlCall {
    ApiClient api;
    json_t *settings; /* from its key */
    char *name;       /* what the route's "*" matched */
    json_t *query;
    Document body;
    const char *domain; /* below which sandboxes have their host names */

    Step step; /* the next */
    usec_t started_usec;
    usec_t lifetime_usec; /* that a sandbox gets once it runs */
    json_t *sandbox;      /* as Refit last described it */
    json_t *forks;

    long status; /* of the answer; after a failure, that of Refit's refusal, or 0 */
    json_t *answer;
    char *next_page;
    Error error;
};

typedef struct ControlRoute {
    const char *method, *path; /* a NULL method ends a table */
    Step first;
    const char *const *query;
    bool is_slow; /* one step may take minutes */
} ControlRoute;

#define QUERY(...) ((const char *const[]){__VA_ARGS__, NULL})

extern const ControlRoute lifecycle_routes[], listing_routes[], snapshot_routes[];

/* Takes `body`, which may be NULL. `ret` may be NULL. */
int control_send(ControlCall *call, const char *method, const char *path, json_t *body, json_t **ret);

/* The same below `call->sandbox`, or else the sandbox that the route names. The reply replaces `call->sandbox`. */
int control_change(ControlCall *call, const char *method, const char *suffix, json_t *body);

/* Fetches it. One that is being removed is not found. */
int control_fetch(ControlCall *call);

/* Takes `answer`, which may be NULL. Gives 0. */
int control_answer(ControlCall *call, long status, json_t *answer);

/* STEP_AGAIN, unless the call has taken too long. `what` follows "it is still". */
int control_wait(ControlCall *call, const char *what);

int control_read_limit(ControlCall *call, uint64_t *ret);
