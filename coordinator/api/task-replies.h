/* The ways in which a task in the route's sandbox becomes the answer to a request. Each returns what a handler does. */
#pragma once

#include "coordinator/api/request.h"

/* Its id, its output and its end, as a JSON object a line. Closing the connection kills it. */
int reply_with_events(Request *request, const TaskSpec *spec, Task **ret);

/* Its standard output as the body. A failure after that has begun breaks the connection off. */
int reply_with_output(Request *request, const TaskSpec *spec, const char *content_type);

/* {"task": ID} once it has ended well. `id` is NULL for its own. */
int reply_when_done(Request *request, const TaskSpec *spec, const char *id);

/* For a route that streams its body: that becomes the task's input. The first starts the task, and answers with
 * its outcome. The second answers once the body is passed on, and with `ends` then closes the input. */
int reply_to_upload(Request *request, const TaskSpec *spec);
int reply_to_input(Request *request, Task *task, bool ends);
