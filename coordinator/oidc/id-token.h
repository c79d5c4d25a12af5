/* Checks an OpenID Connect ID token. libjose checks its signature. This is pure. */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/json.h"

#define ID_TOKEN_SIZE_MAX (256 * KIB)

typedef struct IdTokenRules {
    const json_t *keys; /* the provider's JWK set */
    const char *issuer, *client_id, *nonce;
    usec_t now;
} IdTokenRules;

/* Gives its claims, among which "sub" is a text. Fails with -EACCES. */
int id_token_verify(const char *token, const IdTokenRules *rules, json_t **ret, Error *error);
