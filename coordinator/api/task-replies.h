/* The ways in which a task in a guest becomes the answer to a request. Each takes the request. */
#pragma once

#include "coordinator/api/api.h"

/* The sandbox that the route names, if it can take a task. */
int request_find_running_sandbox(Request *request, Sandbox **ret);

/* Its id, its output and its end, as a JSON object a line. Closing the connection kills it. */
Task *reply_with_events(Request *request, const Sandbox *sandbox, const TaskSpec *spec);

/* Its standard output as the body. A failure after that has begun breaks the connection off. */
void reply_with_output(Request *request, const Sandbox *sandbox, const TaskSpec *spec, const char *content_type);

/* {"task": ID} once it has ended well. `id` is NULL for its own. */
void reply_when_done(Request *request, const Sandbox *sandbox, const TaskSpec *spec, const char *id);

/* For a route that streams its body: that becomes the task's input. The first starts the task, and answers with
 * its outcome. The second answers once the body is passed on, and with `ends` then closes the input. */
void reply_to_upload(Request *request, const Sandbox *sandbox, const TaskSpec *spec);
int reply_to_input(Request *request, Task *task, bool ends);
