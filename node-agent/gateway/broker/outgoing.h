/* Builds the request that a server gets, as a libcurl handle. */
#pragma once

#include <curl/curl.h>

#include "lib/base/buffer.h"
#include "node-agent/gateway/broker/permit.h"
#include "node-agent/gateway/handoff.h"

typedef struct Outgoing {
    CURL *easy;
    struct curl_slist *headers, *route; /* the second is the headers for the proxy, if there is one */
} Outgoing;

/* In place of the system's. Takes `fd`. */
void outgoing_set_ca_file(int fd);

/* `body` may be NULL, and is then read through the callback that the caller sets. */
Outgoing outgoing_build(const Request *request, const char *origin, const Permit *permit, const Buffer *body);

/* Makes libcurl connect to the handoff's proxy, or else to this one of its addresses. So it looks no name up. */
void outgoing_route(Outgoing *outgoing, const Handoff *handoff, size_t address);

void outgoing_done(Outgoing *outgoing);
