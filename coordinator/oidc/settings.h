/* The "oidc" part of the coordinator's configuration. */
#pragma once

#include "coordinator/model/token.h"
#include "lib/base/digest.h"
#include "lib/base/document.h"

#define OIDC_START_PATH "/sign-in"
#define OIDC_CALLBACK_PATH OIDC_START_PATH "/callback"

typedef struct OidcSettings {
    const char *issuer; /* NULL if nobody signs in this way */
    const char *client_id, *groups_claim;
    char *client_secret; /* NULL for a public client */
    char *redirect_url, *scope;
    char *ca_path; /* NULL for the system's CAs */
    json_t *roles; /* by group */
    usec_t session_usec;
    Digest realm; /* of all that decides who gets in */
} OidcSettings;

/* `value` is NULL if the configuration has no such part. The result points into the document. */
int oidc_settings_read(const Document *document, json_t *value, OidcSettings *ret, Error *error);

/* The highest that any of the groups has, or -1. `groups` is a list, one text, or NULL. */
int oidc_choose_role(const OidcSettings *settings, const json_t *groups);
