/* The `webhooks` of the coordinator's configuration. They are not in the API, so no token can aim the coordinator at a
 * URL. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/document.h"

#define WEBHOOKS_MAX 16

typedef enum WebhookFormat {
    WEBHOOK_JSON,
    WEBHOOK_SLACK,
} WebhookFormat;

extern const char *const webhook_format_names[];

typedef struct WebhookSettings {
    const char *name, *url;
    WebhookFormat format;
    unsigned kinds; /* a bit for each EventKind */
    Buffer key;     /* empty for none, which only Slack's form allows */
} WebhookSettings;

/* `given` is the mapping at the document's "webhooks", or NULL. The settings point into it, and last for ever. */
int webhook_settings_read(const Document *document, json_t *given, Vector *ret, Error *error);
