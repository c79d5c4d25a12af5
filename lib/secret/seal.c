#include "lib/secret/seal.h"

#define NONCE_AT crypto_box_PUBLICKEYBYTES
#define BOX_AT (NONCE_AT + crypto_box_NONCEBYTES)

int seal(Sealer *sealer, const uint8_t broker[crypto_box_PUBLICKEYBYTES], const char *value, uint8_t *sealed) {
    if (!sealer->is_agreed || memcmp(sealer->broker, broker, sizeof(sealer->broker)) != 0) {
        uint8_t secret[crypto_box_SECRETKEYBYTES];

        crypto_box_keypair(sealer->sender, secret);
        memcpy(sealer->broker, broker, sizeof(sealer->broker));
        sealer->is_agreed = crypto_box_beforenm(sealer->key, broker, secret) == 0;
        sodium_memzero(secret, sizeof(secret));
    }
    if (!sealer->is_agreed)
        return -EKEYREJECTED;

    memcpy(sealed, sealer->sender, sizeof(sealer->sender));
    randombytes_buf(sealed + NONCE_AT, crypto_box_NONCEBYTES);
    return crypto_box_easy_afternm(sealed + BOX_AT, (const uint8_t *)value, strlen(value), sealed + NONCE_AT,
                                   sealer->key);
}

void unsealer_init(Unsealer *unsealer) {
    *unsealer = (Unsealer){0};
    crypto_box_keypair(unsealer->last.broker, unsealer->secret);
}

int unseal(Unsealer *unsealer, const uint8_t *sealed, size_t size, uint8_t *value) {
    Sealer *last = &unsealer->last;

    if (size < SEAL_OVERHEAD)
        return -EBADMSG;

    if (!last->is_agreed || memcmp(last->sender, sealed, sizeof(last->sender)) != 0) {
        memcpy(last->sender, sealed, sizeof(last->sender));
        last->is_agreed = crypto_box_beforenm(last->key, last->sender, unsealer->secret) == 0;
    }
    if (!last->is_agreed ||
        crypto_box_open_easy_afternm(value, sealed + BOX_AT, size - BOX_AT, sealed + NONCE_AT, last->key) < 0)
        return -EBADMSG;
    return 0;
}
