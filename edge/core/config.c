#include "edge/core/config.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/client/api-client.h"
#include "lib/link/link.h"

#define DEFAULT_PREVIEW_PORT 7452

typedef struct Settings {
    const char *coordinator, *token_file, *host, *api, *link;
    PreviewSettings previews;
} Settings;

static const Field fields[] = {
    {"coordinator", FIELD_TEXT, offsetof(Settings, coordinator)},
    {"token_file", FIELD_TEXT, offsetof(Settings, token_file)},
    {"host", FIELD_TEXT, offsetof(Settings, host), .max = 253},
    {"api_listen", FIELD_TEXT, offsetof(Settings, api)},
    {"link_listen", FIELD_TEXT, offsetof(Settings, link)},
    PREVIEW_FIELDS(Settings, previews),
    {0},
};

/* NULL if it listens on every address, and so cannot say at which it is reached. */
static char *name_address(const Address *address, const char *host) {
    if (!host && (streq(address->host, "0.0.0.0") || streq(address->host, "::")))
        return NULL;

    host = text_or(host, address->host);
    return xasprintf(strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, address->port);
}

static int read_addresses(EdgeConfig *config, const Settings *settings, Error *error) {
    const Document *document = &config->document;
    _cleanup_free_ char *authority = NULL;

    if (address_parse(settings->api, &config->api) < 0)
        return document_error(document, "api_listen", error, "must be an IP address and a port, such as 0.0.0.0:7450");
    if (address_parse(settings->link, &config->link) < 0)
        return document_error(document, "link_listen", error, "must be an IP address and a port, such as 0.0.0.0:7451");

    authority = name_address(&config->api, settings->host);
    config->endpoint = name_address(&config->link, settings->host);
    if (!authority || !config->endpoint || !link_endpoint_is_valid(config->endpoint))
        return document_error(
            document, "host", error,
            "must be the name or the address at which clients and nodes reach this edge, such as edge-1.example.com");

    config->url = xasprintf("https://%s", authority);
    return 0;
}

int edge_config_read(const char *path, EdgeConfig *config, Error *error) {
    Settings settings = {
        .coordinator = "https://127.0.0.1:7440",
        .token_file = "edge.token",
        .api = "127.0.0.1:7450",
        .link = "127.0.0.1:7451",
    };
    int r;

    r = document_read(path, &config->document, error);
    if (r < 0)
        return r;

    r = schema_read(&config->document, fields, &settings, error);
    if (r < 0)
        return r;

    if (api_parse_addresses(settings.coordinator, &config->coordinator, error) < 0)
        return document_error(&config->document, "coordinator", error, "%s", error->message);

    r = read_addresses(config, &settings, error);
    if (r < 0)
        return r;

    config->token_path = path_beside(path, settings.token_file);
    config->previews = settings.previews;
    return preview_settings_complete(&config->previews, &config->document, path, DEFAULT_PREVIEW_PORT, error);
}
