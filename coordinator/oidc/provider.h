/* Talking to the identity provider, by the authorization code flow with PKCE. Each call blocks. */
#pragma once

#include "coordinator/access/sessions.h"
#include "coordinator/oidc/settings.h"

/* What ties the two halves of one sign-in together. */
typedef struct OidcSecrets {
    char *state, *nonce, *verifier;
} OidcSecrets;

/* Its metadata, once that has been checked. */
int provider_discover(const OidcSettings *settings, json_t **ret, Error *error);

/* Where to send the browser. This one does not block. */
char *provider_login_url(const OidcSettings *settings, const json_t *metadata, const OidcSecrets *secrets);

/* Finds out whom the code stands for. Fails with -EPERM for somebody whose groups have no role. */
int provider_redeem(const OidcSettings *settings, const json_t *metadata, const char *code, const OidcSecrets *secrets,
                    Person *ret, Error *error);
