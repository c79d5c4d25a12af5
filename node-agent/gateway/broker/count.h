/* Asks the provider how many tokens a request's input has, which both do free of charge. Without that, each byte of a
 * body must be taken for a token, and an image for a whole context. */
#pragma once

#include "node-agent/gateway/broker/client.h"
#include "node-agent/gateway/broker/endpoints.h"
#include "node-agent/gateway/broker/outgoing.h"

typedef struct Count {
    Client *client; /* NULL until it has begun */
    Outgoing outgoing;
    Transfer transfer;
    Buffer body, answer;
    uint64_t tokens; /* 0 if the provider did not say */
    bool may_work_later;
} Count;

/* The client gets a turn when the count has ended. */
void count_start(Count *count, Client *client, const Request *request, const Permit *permit, Style style,
                 const Buffer *body);

static inline bool count_is_running(const Count *count) {
    return count->transfer.is_running;
}

/* Keeps `client` and the result. */
void count_done(Count *count);
