#include "coordinator/webhooks/webhooks.h"

#include <sodium.h>

#include "coordinator/journal/events.h"
#include "lib/base/base64.h"
#include "lib/base/http-client.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define TIMEOUT_USEC (15 * USEC_PER_SEC)
#define RETRY_USEC_MAX (5 * USEC_PER_MINUTE)

/* An event that the receiver calls malformed this often would only block those behind it. */
#define REFUSALS_MAX 3

typedef struct Delivery {
    Webhook *webhook;
    uint64_t event;
    char *id, *body;

    long status; /* 0 if there was no answer */
    Error error;
} Delivery;

/* With these three escaped, Slack finds no mention and no link's label in a text. */
static json_t *describe_for_slack(const Event *event) {
    _cleanup_free_ char *line =
        xasprintf("Refit, %s: %s (%s)", event->subject, event->detail, event_kind_names[event->kind]);
    _cleanup_buffer_ Buffer text = BUFFER(MIB);

    for (const char *c = line; *c; c++) {
        const char *entity = *c == '&' ? "&amp;" : *c == '<' ? "&lt;" : *c == '>' ? "&gt;" : NULL;

        buffer_append(&text, text_or(entity, c), entity ? strlen(entity) : 1);
    }
    return JSON_OBJECT({"text", json_text(buffer_text(&text))}, {"mrkdwn", json_false()},
                       {"unfurl_links", json_false()});
}

static char *make_body(const Webhook *webhook, const Event *event) {
    _cleanup_json_ json_t *body =
        webhook->settings->format == WEBHOOK_SLACK ? describe_for_slack(event) : event_describe(event);

    if (webhook->settings->format == WEBHOOK_JSON)
        json_object_set_new(body, "fleet", json_text(webhook->webhooks->fleet->identity->fleet));
    return json_format(body, false);
}

static Vector make_headers(const Delivery *delivery) {
    const Buffer *key = &delivery->webhook->settings->key;
    uint64_t now = now_realtime() / USEC_PER_SEC;
    _cleanup_free_ char *message = xasprintf("%s.%" PRIu64 ".%s", delivery->id, now, delivery->body), *signature = NULL;
    uint8_t mac[crypto_auth_hmacsha256_BYTES];
    crypto_auth_hmacsha256_state state;
    Vector headers = {0};

    vector_push(&headers, xasprintf("webhook-id: %s", delivery->id));
    vector_push(&headers, xasprintf("webhook-timestamp: %" PRIu64, now));
    if (key->size == 0)
        return headers;

    crypto_auth_hmacsha256_init(&state, (const uint8_t *)key->data, key->size);
    crypto_auth_hmacsha256_update(&state, (const uint8_t *)message, strlen(message));
    crypto_auth_hmacsha256_final(&state, mac);
    signature = base64_encode(mac, sizeof(mac));
    vector_push(&headers, xasprintf("webhook-signature: v1,%s", signature));
    return headers;
}

static int ignore_data(const void *data, size_t size, void *userdata) {
    return 0;
}

static void send_delivery(void *job) {
    Delivery *delivery = job;
    _cleanup_strings_ Vector headers = make_headers(delivery);
    _cleanup_(http_reply_done) HttpReply reply = {0};
    const HttpCall call = {
        .method = "POST",
        .url = delivery->webhook->settings->url,
        .name = "the receiver",
        .json_body = delivery->body,
        .headers = &headers,
        .timeout_usec = TIMEOUT_USEC,
        .on_data = ignore_data,
    };

    if (http_call(&call, &reply, &delivery->error) < 0)
        return;

    delivery->status = reply.status;
    error_format(&delivery->error, -EREMOTEIO, false, "the receiver answered with status %ld", reply.status);
}

static void finish_delivery(void *job) {
    _cleanup_free_ Delivery *delivery = job;
    Webhook *webhook = delivery->webhook;
    bool is_taken = delivery->status / 100 == 2;
    bool is_hopeless = (delivery->status == 400 || delivery->status == 413 || delivery->status == 422) &&
                       webhook->failures + 1 >= REFUSALS_MAX;

    webhook->is_sending = false;
    free(delivery->id);
    free(delivery->body);

    if (!is_taken && !streq(delivery->error.message, webhook->error.message))
        log_warning("webhook %s: %s", webhook->settings->name, delivery->error.message);
    webhook->error = is_taken ? (Error){0} : delivery->error;
    if (!is_taken && !is_hopeless) {
        webhook->retry_usec = now_monotonic() + backoff_usec(webhook->failures++, RETRY_USEC_MAX);
        return;
    }

    webhook->failures = 0;
    webhook->bookmark->dropped += !is_taken;
    webhook->bookmark->event = webhook->looked_at = delivery->event;
    fleet_save(webhook->webhooks->fleet, RECORD_BOOKMARK, webhook->bookmark);
}

static void on_commit(void *userdata) {
    Delivery *delivery = userdata;

    worker_submit(delivery->webhook->webhooks->worker, send_delivery, finish_delivery, delivery);
}

static void advance(Webhook *webhook) {
    Fleet *fleet = webhook->webhooks->fleet;
    uint64_t aged_out = events_last_id(fleet) - fleet->events.count;

    /* What kinds they were is no longer known, so all of them count. */
    if (webhook->looked_at < aged_out) {
        webhook->bookmark->dropped += aged_out - webhook->looked_at;
        webhook->bookmark->event = webhook->looked_at = aged_out;
        fleet_save(fleet, RECORD_BOOKMARK, webhook->bookmark);
    }

    for (size_t i = events_after(fleet, webhook->looked_at); i < fleet->events.count; i++) {
        const Event *event = fleet->events.items[i];
        char *id;

        if (!(webhook->settings->kinds & BIT(event->kind))) {
            webhook->looked_at = event->id;
            if (event->id - webhook->bookmark->event >= EVENTS_KEPT / 2) {
                webhook->bookmark->event = event->id;
                fleet_save(fleet, RECORD_BOOKMARK, webhook->bookmark);
            }
            continue;
        }

        /* A restored backup numbers its events again from where it was taken, so the number alone would repeat. */
        id = xasprintf("%s-%" PRIu64 "-%" PRIu64, fleet->identity->fleet, event->id, event->time_usec);
        webhook->is_sending = true;
        store_after_commit(webhook->webhooks->store, on_commit,
                           xmemdup(
                               &(Delivery){
                                   .webhook = webhook,
                                   .event = event->id,
                                   .id = id,
                                   .body = make_body(webhook, event),
                               },
                               sizeof(Delivery)));
        return;
    }
}

void webhooks_advance(Webhooks *webhooks) {
    VECTOR_FOREACH(Webhook, webhook, &webhooks->all)
        if (!webhook->is_sending && now_monotonic() >= webhook->retry_usec)
            advance(webhook);
}

uint64_t webhook_backlog(const Webhook *webhook) {
    const Fleet *fleet = webhook->webhooks->fleet;
    uint64_t count = 0;

    for (size_t i = events_after(fleet, webhook->looked_at); i < fleet->events.count; i++)
        count += (webhook->settings->kinds & BIT(((const Event *)fleet->events.items[i])->kind)) != 0;
    return count;
}

void webhooks_start(Webhooks *webhooks, sd_event *event, const Vector *settings) {
    Fleet *fleet = webhooks->fleet;

    webhooks->worker = settings->count > 0 ? worker_new(event, settings->count) : NULL;
    VECTOR_FOREACH(const WebhookSettings, each, settings) {
        Bookmark *bookmark = map_get(&fleet->bookmarks, each->name);

        if (!bookmark) {
            bookmark =
                xmemdup(&(Bookmark){.webhook = xstrdup(each->name), .event = events_last_id(fleet)}, sizeof(Bookmark));
            fleet_add(fleet, RECORD_BOOKMARK, bookmark);
        }
        vector_push(&webhooks->all, xmemdup(
                                        &(Webhook){
                                            .webhooks = webhooks,
                                            .settings = each,
                                            .bookmark = bookmark,
                                            .looked_at = bookmark->event,
                                        },
                                        sizeof(Webhook)));
    }
}
