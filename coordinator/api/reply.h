/* Ends a request with an answer.
 *
 * No answer leaves before the store has committed all that came before it, so not even a read can show something that a
 * crash would undo. The exception is a gauge: a figure that follows what the nodes report, which they would report
 * again. It waits only for the changes that are in the audit log. */
#pragma once

#include "coordinator/api/request.h"
#include "lib/base/http-failure.h"

/* These return 0, for a handler to return in turn. The first takes `body`, and the second `text`. */
int request_reply(Request *request, unsigned status, json_t *body);
int request_reply_text(Request *request, const char *content_type, char *text);
int request_reply_message(Request *request, const void *message); /* in protobuf */

/* {"name": NAME}, for what the route has removed. */
int request_reply_removed(Request *request);

/* If this fails, the request has not ended. */
int request_reply_file(Request *request, const char *path);

/* With the request's error. The second does not wait for the store, and is for a request that has done nothing. */
void request_fail(Request *request, int code);
void request_refuse(Request *request, int code);

/* The call to give to a function whose answer comes later. A failure is sent back, and anything else is rendered. */
PendingCall *request_await(Request *request, Renderer render);

/* Takes `body`. Any thread may call it. */
char *reply_format(json_t *body);
