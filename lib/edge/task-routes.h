/* The API's routes for commands, copies and connections. The coordinator and each edge serve the same ones. */
#pragma once

#include "lib/edge/task-call.h"

/* With the first, a client chooses its task's id, and says that it may resume. With the second too, it does so now. */
#define TASK_ID_HEADER "Refit-Task"
#define TASK_RESUME_HEADER "Refit-Resume"

typedef struct TaskRoute {
    const char *method, *path;

    /* A route starts a task, or follows up on one that is attached. One with both does the second if it can. */
    int (*read)(TaskCall *call);
    int (*follow_up)(TaskCall *call, Task *task, const char *grantor); /* gives a signal's number, if it sent one */

    const char *const *query;
    bool streams_body;
} TaskRoute;

#define TASK_ROUTE_COUNT 17
extern const TaskRoute task_routes[TASK_ROUTE_COUNT];

/* Fills in all of the call but its permit. */
int task_call_read(TaskCall *call, const TaskRoute *route);
void task_call_done(TaskCall *call);
