/* A call into a sandbox, which becomes one task. processes.c and files.c read each sort, and guest-calls.c runs them.
 */
#pragma once

#include "lib/base/document.h"
#include "lib/edge/task-call.h"

typedef enum GuestForm {
    FORM_CALL,     /* one message each way */
    FORM_PROCESS,  /* a stream of a command's events */
    FORM_WATCH,    /* a stream of changes */
    FORM_DOWNLOAD, /* the last three are plain HTTP */
    FORM_UPLOAD,
    FORM_HEALTH,
} GuestForm;

typedef struct GuestCall {
    const struct GuestRoute *route;
    HttpRequest *http;
    Document body;
    char *user; /* "" for the image's own */
    Error error;

    /* What its route's reader makes of that. */
    TaskCall task;
    Buffer input;
    bool wants_entries; /* in a watch's events */
} GuestCall;

typedef struct GuestRoute {
    const char *method, *path; /* a NULL method ends a table */
    GuestForm form;
    int (*read)(GuestCall *call);

    /* From a JSON array of the lines that the task printed. For a watch, it gives an array of messages. NULL for {}. */
    json_t *(*render)(const GuestCall *call, const json_t *lines);

    bool ignores_missing; /* it succeeds if the file is not there */
} GuestRoute;

extern const GuestRoute process_routes[], file_routes[];
