/* How a secret's value travels to one broker, past an agent that cannot read it.
 *
 * A sealed value is the sender's public key, a nonce, and a libsodium box. The sender makes a key pair for each
 * broker, and keeps only what the two then have in common. So a rotation costs neither side a key exchange. */
#pragma once

#include <sodium.h>

#include "lib/base/base.h"

#define SEAL_OVERHEAD (crypto_box_PUBLICKEYBYTES + crypto_box_NONCEBYTES + crypto_box_MACBYTES)

/* Zeroed, it is ready for use. */
typedef struct Sealer {
    bool is_agreed;
    uint8_t broker[crypto_box_PUBLICKEYBYTES], sender[crypto_box_PUBLICKEYBYTES];
    uint8_t key[crypto_box_BEFORENMBYTES];
} Sealer;

/* Writes SEAL_OVERHEAD bytes more than the value has. Fails if the key is none. */
int seal(Sealer *sealer, const uint8_t broker[crypto_box_PUBLICKEYBYTES], const char *value, uint8_t *sealed);

/* The broker's side. */
typedef struct Unsealer {
    uint8_t secret[crypto_box_SECRETKEYBYTES];
    Sealer last;
} Unsealer;

/* Its public key is then `last.broker`. */
void unsealer_init(Unsealer *unsealer);

/* Writes SEAL_OVERHEAD bytes fewer than `size`. */
int unseal(Unsealer *unsealer, const uint8_t *sealed, size_t size, uint8_t *value);
