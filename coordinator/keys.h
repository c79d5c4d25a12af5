/* The coordinator's own keys, in the current folder. None of them can sign a kernel. */
#pragma once

#include "common/vector.h"
#include "proto/link.h"
#include "proto/token.h"

typedef struct Keys {
    char *certificate, *tls_key; /* PEM */
    Pin pin;
    LinkKey link_secret;
    uint8_t session_key[crypto_auth_KEYBYTES]; /* derived from that */
} Keys;

/* The certificate is for loopback, this host's name, and `names`. */
int keys_create(const Vector *names, Error *error);
int keys_load(Keys *keys, Error *error);
