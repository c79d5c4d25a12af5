/* How E2B's API answers. Plain routes use JSON. Calls into a sandbox use Connect RPC with JSON, in which a stream is a
 * series of frames: a flag byte, a length in four bytes, and a message. */
#pragma once

#include "lib/base/http-server.h"
#include "lib/base/json.h"

#define CONNECT_STREAM_TYPE "application/connect+json"

/* For a sandbox that is gone or not running. The SDKs tell that apart from every other failure. */
#define FAILURE_NOT_RUNNING (-EHOSTDOWN)

/* Takes `body`, which is NULL for none. */
void reply_json(HttpRequest *http, unsigned status, json_t *body);
void reply_status(HttpRequest *http, unsigned status, const char *message);

/* `failure` is a negative errno. */
void reply_failure(HttpRequest *http, int failure, const char *message);
void reply_call_failure(HttpRequest *http, int failure, const char *message);

/* Takes `message`. */
void stream_send(HttpRequest *http, json_t *message);

/* `failure` is 0 for none. */
void stream_finish(HttpRequest *http, int failure, const char *message);

/* The one message in the body of a call that streams its answer. */
int frame_read(const Buffer *body, json_t **ret, Error *error);
