/* Holds each request to its caller's share of the API; see access/load.h. */
#pragma once

#include "coordinator/api/request.h"

#define API_STRANGERS_MAX 512
#define STRANGER_REQUESTS_PER_SECOND 200

/* For a request that shows no good token, whether or not it needs one. Past their rate, such requests are answered
 * late.
 */
void fairness_note_stranger(Api *api, HttpRequest *http);

/* Counts its connection, and the request itself. */
int fairness_admit(Request *request);

/* Sets the room for its body aside until the request ends, and accepts the body. */
int fairness_accept_body(Request *request, uint64_t limit, bool to_file);
