/* API and join tokens: "refit_SECRET.PIN".
 *
 * PIN is the hash of the coordinator's TLS key. So a token is all that a client needs to know whom it is
 * talking to, and the secret is never sent to anyone else. The coordinator stores only the secret's hash. */
#pragma once

#include "lib/base/digest.h"

#define TOKEN_LENGTH_MAX 128
#define PIN_BYTES 32

typedef struct Pin {
    uint8_t bytes[PIN_BYTES];
} Pin;

char *token_generate(const Pin *pin);

/* The same secret, for the coordinator's newer key. The token is valid. */
void token_set_pin(char *token, const Pin *pin);

/* Either result may be NULL. -EINVAL if the text is not a token. */
int token_parse(const char *token, Digest *ret_secret_hash, Pin *ret_pin);
