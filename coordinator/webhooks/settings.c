#include "coordinator/webhooks/settings.h"

#include "coordinator/model/event.h"
#include "lib/base/base64.h"
#include "lib/base/file.h"
#include "lib/base/http-client.h"
#include "lib/base/schema.h"
#include "lib/base/text.h"

#define KEY_PREFIX "whsec_"
#define KEY_BYTES_MIN 24

const char *const webhook_format_names[] = {"json", "slack", NULL};

typedef struct Given {
    WebhookSettings settings;
    const char *secret_file;
    Vector events;
} Given;

static const Field fields[] = {
    {"url", FIELD_TEXT, offsetof(Given, settings.url), .required = true},
    {"format", FIELD_CHOICE, offsetof(Given, settings.format), .choices = webhook_format_names},
    {"secret_file", FIELD_TEXT, offsetof(Given, secret_file)},
    {"events", FIELD_LIST, offsetof(Given, events), .max = 64},
    {0},
};

static void given_done(Given *given) {
    vector_done(&given->events);
    buffer_done(&given->settings.key);
}

static int read_key(const char *path, Buffer *ret, Error *error) {
    _cleanup_(text_wipep) char *text = NULL;
    const char *encoded;

    if (file_read_text(path, KIB, &text, error) < 0)
        return -EINVAL;

    encoded = text_strip(text);
    if (base64_decode(text_or(startswith(encoded, KEY_PREFIX), encoded), ret) < 0 || ret->size < KEY_BYTES_MIN)
        return error_set(error, -EINVAL,
                         "%s must hold at least %d bytes in base64; `openssl rand -base64 32` makes them", path,
                         KEY_BYTES_MIN);
    return 0;
}

static int read_one(const Document *document, const char *name, json_t *value, Vector *all, Error *error) {
    _cleanup_free_ char *title = xasprintf("%s: webhook %.64s", document->name, name), *path = NULL;
    _cleanup_(given_done) Given given = {.settings = {.name = name}};
    _cleanup_json_ json_t *no_lines = json_object();
    WebhookSettings *settings = &given.settings;
    Document part = {.name = title, .root = value, .lines = no_lines};

    if (!name_is_valid(name) || all->count == WEBHOOKS_MAX)
        return document_error(document, "webhooks", error, "may have %d entries, each named by " NAME_RULE,
                              WEBHOOKS_MAX);
    if (schema_read(&part, fields, &given, error) < 0)
        return -EINVAL;
    if (!is_http_url(settings->url))
        return document_error(&part, "url", error, "must be an http or https URL");
    if (!given.secret_file && settings->format != WEBHOOK_SLACK)
        return document_error(&part, "secret_file", error, "is required, so that the receiver can check who sent it");

    path = given.secret_file ? path_beside(document->name, given.secret_file) : NULL;
    if (path && read_key(path, &settings->key, error) < 0)
        return document_error(&part, "secret_file", error, "cannot be used: %s", error->message);

    VECTOR_FOREACH(const char, event, &given.events) {
        int kind = name_lookup(event_kind_names, event);

        if (kind < 0)
            return document_error(&part, "events", error, "names \"%s\", which is no kind of event, as alarm is",
                                  event);
        settings->kinds |= BIT(kind);
    }

    /* There are two of those for each sandbox in each rollout. */
    if (settings->kinds == 0)
        settings->kinds =
            BIT(EVENT_ROLLOUT_STARTED) | BIT(EVENT_ROLLOUT_ENDED) | BIT(EVENT_KERNEL_REVOKED) | BIT(EVENT_ALARM);
    vector_push(all, xmemdup(settings, sizeof(*settings)));
    settings->key = (Buffer){0};
    return 0;
}

int webhook_settings_read(const Document *document, json_t *given, Vector *ret, Error *error) {
    const char *name;
    json_t *value;

    json_object_foreach(given, name, value)
        if (read_one(document, name, value, ret, error) < 0)
            return -EINVAL;
    return 0;
}
