/* Builds the request that a server gets, as a libcurl handle. */
#pragma once

#include <curl/curl.h>

#include "lib/base/buffer.h"
#include "node-agent/gateway/broker/permit.h"
#include "node-agent/gateway/handoff.h"

typedef struct Outgoing {
    CURL *easy;
    struct curl_slist *headers, *route;
} Outgoing;

/* In place of the system's. Takes `fd`. */
void outgoing_set_ca_file(int fd);

/* `key` may be NULL. So may `body`, which is then read through the callback that the caller sets. */
Outgoing outgoing_build(const Request *request, const char *origin, const Permit *permit, const Key *key,
                        const Buffer *body);

/* Makes libcurl connect to this address, so that it never looks the name up again. */
void outgoing_route(Outgoing *outgoing, const Ip *address);

void outgoing_done(Outgoing *outgoing);
