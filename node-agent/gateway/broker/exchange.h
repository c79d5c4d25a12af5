/* One request and its reply:
 *
 *     GATHERING      only under a money budget: the whole body is read, to find the most that it can cost
 *     RESERVING      until that is set aside, under a ceiling that is on disk; if it does not fit, the provider counts
 *                    its input, and its limits are lowered
 *     TRANSFERRING   with the key that is current at that moment; each side waits for the other
 *
 * However it ends, it is settled once, and it then sets its client's `exchange` to NULL. */
#pragma once

#include "node-agent/gateway/broker/client.h"
#include "node-agent/gateway/broker/reply.h"

typedef struct Exchange Exchange;

/* `data` is what http_head_read() has accepted as `head`. */
void exchange_start(Client *client, const char *data, const HttpHead *head);

/* On each of its client's turns. */
void exchange_advance(Exchange *exchange);

/* Ends the exchange with an error if its permit no longer holds. */
void exchange_review(Exchange *exchange);

/* For an exchange whose guest has gone. Takes NULL. */
void exchange_abandon(Exchange *exchange);
