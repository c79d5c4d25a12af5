/* Keys and signatures in minisign's format. A signature's trusted comment is a label that says what
 * was signed, so that a signature made for one purpose is useless for another. */
#pragma once

#include <sodium.h>

#include "lib/base/error.h"
#include "lib/base/vector.h"

#define KEY_ID_BYTES 8
#define SIGNATURE_SIZE_MAX (4 * KIB)

typedef struct KeyName {
    char hex[2 * KEY_ID_BYTES + 1]; /* as minisign prints it */
} KeyName;

typedef struct PublicKey {
    uint8_t id[KEY_ID_BYTES];
    uint8_t key[crypto_sign_PUBLICKEYBYTES];
} PublicKey;

typedef struct SecretKey {
    uint8_t id[KEY_ID_BYTES];
    uint8_t key[crypto_sign_SECRETKEYBYTES];
} SecretKey;

typedef struct Keyring {
    PublicKey *keys;
    size_t count;
} Keyring;

KeyName key_name(const uint8_t id[KEY_ID_BYTES]);

SecretKey secret_key_generate(void);
PublicKey secret_key_public(const SecretKey *key);
int secret_key_write(const SecretKey *key, const char *path, Error *error);
int secret_key_read(const char *path, SecretKey *ret, Error *error);
void secret_key_wipe(SecretKey *key);

/* The one-line form, starting with "RW". */
char *public_key_format(const PublicKey *key);
int public_key_write(const PublicKey *key, const char *path, Error *error);

/* Each item is a key's one-line form, or the path of a key file as seen from the file `beside`. */
int keyring_load(const Vector *items, const char *beside, Keyring *ret, Error *error);
void keyring_done(Keyring *keyring);

/* The text of a .minisig file. */
char *signature_make(const SecretKey *key, const char *label, const void *data, size_t size);

/* -EKEYREJECTED for a signer that is not in the keyring, -EBADMSG for anything else that is wrong. With no
 * keyring, only says who claims to have signed. */
int signature_verify(const Keyring *trusted, const char *signature, const char *label, const void *data, size_t size,
                     KeyName *ret_signer, Error *error);
