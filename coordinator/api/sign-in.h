/* Signing in to the dashboard through the company's identity provider.
 *
 * Nothing is kept between the two halves of a sign-in. The browser gets a random cookie, and the state, the nonce and
 * the PKCE verifier are each a MAC of that. */
#pragma once

#include "coordinator/access/keys.h"
#include "coordinator/oidc/settings.h"
#include "coordinator/store/store.h"
#include "lib/base/http-server.h"
#include "lib/base/worker.h"

/* That wait for the provider at once. */
#define SIGN_INS_MAX 32

typedef struct SignIn {
    const OidcSettings *settings;
    const Keys *keys;
    Store *store;

    Worker *worker;
    size_t pending;
    json_t *metadata; /* the provider's; NULL until it has been fetched */
    usec_t metadata_expires_usec;
} SignIn;

/* The caller has filled in the first group of fields. */
void sign_in_start(SignIn *sign_in, sd_event *event);

/* Its routes need no token. The answer may come later, so the second is for when the request has arrived whole. */
bool sign_in_has_route(const SignIn *sign_in, const HttpRequest *http);
void sign_in_serve(SignIn *sign_in, HttpRequest *http);
