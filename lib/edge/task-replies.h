/* How a task becomes the answer to a request. After a success, each sees to it that the request is answered. */
#pragma once

#include "lib/edge/task-call.h"

/* Starts the task that the call asks for. Closing the connection kills it. */
int reply_to_call(Tasks *tasks, const TaskCall *call);

/* The body becomes the task's input. It answers once that is passed on, and with `ends` then closes the input. */
int reply_to_input(HttpRequest *http, Task *task, bool ends, const char *grantor, Error *error);

/* {"task": ID}. */
void reply_with_task(HttpRequest *http, const char *id);
