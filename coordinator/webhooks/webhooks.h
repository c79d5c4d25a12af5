/* Sends events to other systems: in order, at least once, and signed as the Standard Webhooks specification says.
 *
 * The events are stored already, so all that a webhook keeps is how far it has got. */
#pragma once

#include "coordinator/store/store.h"
#include "coordinator/webhooks/settings.h"
#include "lib/base/worker.h"

typedef struct Webhook {
    struct Webhooks *webhooks;
    const WebhookSettings *settings;
    Bookmark *bookmark;

    uint64_t looked_at; /* no event up to this one is left to send */
    bool is_sending;
    unsigned failures;
    usec_t retry_usec; /* monotonic */
    Error error;
} Webhook;

typedef struct Webhooks {
    Fleet *fleet;
    Store *store;
    Worker *worker;
    Vector all;
} Webhooks;

/* One that is new starts with the next event. */
void webhooks_start(Webhooks *webhooks, sd_event *event, const Vector *settings);
void webhooks_advance(Webhooks *webhooks);

/* How many events it has yet to send. */
uint64_t webhook_backlog(const Webhook *webhook);
