/* Where previews are served. The coordinator and an edge have the same keys for that. */
#pragma once

#include "lib/base/address.h"
#include "lib/base/schema.h"
#include "lib/base/tls-identity.h"

typedef struct PreviewSettings {
    const char *listen, *domain, *certificate_file, *key_file; /* as given; each may be NULL */

    Address address;
    char *origin;   /* DOMAIN:PORT, or with the usual port DOMAIN */
    TlsFiles files; /* its paths are NULL for a certificate of its own making */
} PreviewSettings;

/* Rows for a table of fields. */
#define PREVIEW_FIELDS(type, member)                                                         \
    {"preview_listen", FIELD_TEXT, offsetof(type, member.listen)},                           \
        {"preview_domain", FIELD_TEXT, offsetof(type, member.domain), .max = 200},           \
        {"preview_certificate_file", FIELD_TEXT, offsetof(type, member.certificate_file)}, { \
        "preview_key_file", FIELD_TEXT, offsetof(type, member.key_file)                      \
    }

/* By default they are on loopback, at `default_port`. Paths start at the folder of `path`. */
int preview_settings_complete(PreviewSettings *settings, const Document *document, const char *path,
                              uint16_t default_port, Error *error);

/* A host name, with or without a port. */
bool preview_origin_is_valid(const char *origin);

/* Whether the host name is one label, and then the previews' domain. */
bool preview_settings_cover(const PreviewSettings *settings, const char *host);
