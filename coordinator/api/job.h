/* A reply that needs the advisories, and so is worked out on the advisor's thread. */
#pragma once

#include "coordinator/api/request.h"

/* It is the first member of its allocation. */
typedef struct BackgroundJob {
    Request *request;
    int (*run)(struct BackgroundJob *job);      /* sets `reply`, or fails as a handler does */
    void (*release)(struct BackgroundJob *job); /* frees what it holds, but not itself; may be NULL */
    int (*finish)(struct BackgroundJob *job);   /* if set, this answers instead, on the loop */

    json_t *reply;
    json_t *feed_warnings;
    char *text; /* the reply, as it is sent */
    int result;
} BackgroundJob;

/* Runs it, answers with a 200, and frees it. Returns 0. */
int job_submit(BackgroundJob *job);
