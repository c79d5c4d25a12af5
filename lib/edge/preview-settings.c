#include "lib/edge/preview-settings.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/policy/rule.h"

#define HTTPS_PORT 443

bool preview_origin_is_valid(const char *origin) {
    size_t length = strcspn(origin, ":");
    char name[HOST_NAME_SIZE];
    uint64_t port = HTTPS_PORT;

    if (origin[length] != '\0' && parse_uint(origin + length + 1, &port) < 0)
        return false;
    return port > 0 && port <= UINT16_MAX && host_name_normalise(origin, length, name) &&
           strncmp(name, origin, length) == 0;
}

static char *make_origin(const char *domain, uint16_t port) {
    char *origin = strchr(domain, ':') ? xstrdup(domain) : xasprintf("%s:%u", domain, port);

    if (endswith(origin, ":" STRINGIFY(HTTPS_PORT)))
        *strchr(origin, ':') = '\0';
    return origin;
}

int preview_settings_complete(PreviewSettings *settings, const Document *document, const char *path,
                              uint16_t default_port, Error *error) {
    _cleanup_free_ char *loopback = xasprintf("127.0.0.1:%u", default_port);

    if (address_parse(text_or(settings->listen, loopback), &settings->address) < 0)
        return document_error(document, "preview_listen", error,
                              "must be an IP address and a port, such as 0.0.0.0:443");

    settings->origin = text_to_lower(make_origin(text_or(settings->domain, "localhost"), settings->address.port));
    if (!preview_origin_is_valid(settings->origin))
        return document_error(document, "preview_domain", error, "must be a host name, such as previews.example.com");

    if (!settings->certificate_file != !settings->key_file)
        return document_error(document, "preview_certificate_file", error, "goes with preview_key_file; give both");
    if (settings->certificate_file) {
        settings->files.certificate_path = path_beside(path, settings->certificate_file);
        settings->files.key_path = path_beside(path, settings->key_file);
    }
    return 0;
}

bool preview_settings_cover(const PreviewSettings *settings, const char *host) {
    const char *dot = strchr(host, '.');

    return dot && strlen(dot + 1) == strcspn(settings->origin, ":") && startswith(settings->origin, dot + 1);
}
