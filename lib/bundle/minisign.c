#include "lib/bundle/minisign.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>

#include "lib/base/base64.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define UNTRUSTED "untrusted comment: "
#define TRUSTED "trusted comment: "
#define KEY_FILE_SIZE_MAX (4 * KIB)

typedef struct PublicKeyRecord {
    char algorithm[2];
    PublicKey key;
} PublicKeyRecord;

typedef struct SecretKeyRecord {
    char algorithm[2];
    char cipher[2]; /* zero where there is no password */
    char checksum_algorithm[2];
    uint8_t password_parameters[48];
    SecretKey key;
    uint8_t checksum[32];
} SecretKeyRecord;

typedef struct SignatureRecord {
    char algorithm[2];
    uint8_t key_id[KEY_ID_BYTES];
    uint8_t signature[crypto_sign_BYTES];
} SignatureRecord;

KeyName key_name(const uint8_t id[KEY_ID_BYTES]) {
    uint64_t number;
    KeyName name;

    memcpy(&number, id, sizeof(number));
    snprintf(name.hex, sizeof(name.hex), "%016" PRIX64, le64toh(number));
    return name;
}

SecretKey secret_key_generate(void) {
    uint8_t public[crypto_sign_PUBLICKEYBYTES];
    SecretKey key;

    randombytes_buf(key.id, sizeof(key.id));
    crypto_sign_keypair(public, key.key);
    return key;
}

PublicKey secret_key_public(const SecretKey *key) {
    PublicKey public;

    memcpy(public.id, key->id, sizeof(public.id));
    crypto_sign_ed25519_sk_to_pk(public.key, key->key);
    return public;
}

void secret_key_wipe(SecretKey *key) {
    sodium_memzero(key, sizeof(*key));
}

int secret_key_write(const SecretKey *key, const char *path, Error *error) {
    SecretKeyRecord record = {.algorithm = {'E', 'd'}, .checksum_algorithm = {'B', '2'}, .key = *key};
    _cleanup_(text_wipep) char *line = NULL, *text = NULL;
    crypto_generichash_state hash;

    crypto_generichash_init(&hash, NULL, 0, sizeof(record.checksum));
    crypto_generichash_update(&hash, (const uint8_t *)record.algorithm, sizeof(record.algorithm));
    crypto_generichash_update(&hash, (const uint8_t *)key, sizeof(*key));
    crypto_generichash_final(&hash, record.checksum, sizeof(record.checksum));

    line = base64_encode(&record, sizeof(record));
    sodium_memzero(&record, sizeof(record));

    text = xasprintf(UNTRUSTED "refit secret key %s\n%s\n", key_name(key->id).hex, line);
    return file_write_text(path, text, 0600, error);
}

/* Decodes the first line that is neither blank nor a comment. */
static int decode_key_file(const char *text, void *record, size_t size) {
    _cleanup_(text_wipep) char *copy = xstrdup(text);

    for (char *cursor = copy, *line; (line = text_next_line(&cursor));) {
        line = text_strip(line);
        if (!isempty(line) && !startswith(line, UNTRUSTED)) {
            int r = base64_decode_exact(line, record, size);

            sodium_memzero(line, strlen(line));
            return r < 0 || memcmp(record, "Ed", 2) != 0 ? -EINVAL : 0;
        }
    }
    return -EINVAL;
}

static bool secret_key_is_whole(const SecretKey *key) {
    _cleanup_(secret_key_wipe) SecretKey derived = {0};
    uint8_t public[crypto_sign_PUBLICKEYBYTES];

    crypto_sign_seed_keypair(public, derived.key, key->key);
    return sodium_memcmp(derived.key, key->key, sizeof(key->key)) == 0;
}

int secret_key_read(const char *path, SecretKey *ret, Error *error) {
    _cleanup_(text_wipep) char *text = NULL;
    SecretKeyRecord record;
    int r = 0;

    if (file_read_text(path, KEY_FILE_SIZE_MAX, &text, error) < 0)
        return -EINVAL;

    if (decode_key_file(text, &record, sizeof(record)) < 0)
        r = error_set(error, -EINVAL, "%s is not a secret key; make one with `refit kernel keygen`", path);
    else if (record.cipher[0] != '\0')
        r = error_set(error, -EINVAL, "%s has a password; remove it with `minisign -C -W -s %s`", path, path);
    else if (!secret_key_is_whole(&record.key))
        r = error_set(error, -EINVAL, "the secret key in %s is damaged", path);
    else
        *ret = record.key;

    sodium_memzero(&record, sizeof(record));
    return r;
}

char *public_key_format(const PublicKey *key) {
    return base64_encode(&(PublicKeyRecord){.algorithm = {'E', 'd'}, .key = *key}, sizeof(PublicKeyRecord));
}

int public_key_write(const PublicKey *key, const char *path, Error *error) {
    _cleanup_free_ char *line = public_key_format(key);
    _cleanup_free_ char *text = xasprintf(UNTRUSTED "refit public key %s\n%s\n", key_name(key->id).hex, line);

    return file_write_text(path, text, 0644, error);
}

static int public_key_load(const char *item, const char *beside, PublicKey *ret, Error *error) {
    _cleanup_free_ char *path = path_beside(beside, item), *text = NULL;
    PublicKeyRecord record;

    if (decode_key_file(item, &record, sizeof(record)) < 0) {
        if (file_read_text(path, KEY_FILE_SIZE_MAX, &text, error) < 0)
            return error_prefix(error, -EINVAL, "neither a public key nor a file with one");
        if (decode_key_file(text, &record, sizeof(record)) < 0)
            return error_set(error, -EINVAL, "%s is not a public key; use the .pub file from `refit kernel keygen`",
                             path);
    }

    *ret = record.key;
    return 0;
}

int keyring_load(const Vector *items, const char *beside, Keyring *ret, Error *error) {
    _cleanup_(keyring_done) Keyring keyring = {0};

    VECTOR_FOREACH(const char, item, items) {
        int r = public_key_load(item, beside, ARRAY_APPEND(keyring.keys, keyring.count), error);

        if (r < 0)
            return r;
    }

    *ret = TAKE_STRUCT(keyring);
    return 0;
}

void keyring_done(Keyring *keyring) {
    free(keyring->keys);
    *keyring = (Keyring){0};
}

/* minisign's second signature covers the first one and the trusted comment. */
static Buffer labelled(const SignatureRecord *record, const char *label) {
    Buffer bytes = BUFFER(sizeof(record->signature) + strlen(label));

    buffer_append(&bytes, record->signature, sizeof(record->signature));
    buffer_append(&bytes, label, strlen(label));
    return bytes;
}

char *signature_make(const SecretKey *key, const char *label, const void *data, size_t size) {
    uint8_t hash[crypto_generichash_BYTES_MAX], label_signature[crypto_sign_BYTES];
    SignatureRecord record = {.algorithm = {'E', 'D'}};
    _cleanup_free_ char *first = NULL, *second = NULL;
    _cleanup_buffer_ Buffer bytes = {0};

    memcpy(record.key_id, key->id, sizeof(record.key_id));
    crypto_generichash(hash, sizeof(hash), data, size, NULL, 0);
    crypto_sign_detached(record.signature, NULL, hash, sizeof(hash), key->key);

    bytes = labelled(&record, label);
    crypto_sign_detached(label_signature, NULL, (uint8_t *)bytes.data, bytes.size, key->key);

    first = base64_encode(&record, sizeof(record));
    second = base64_encode(label_signature, sizeof(label_signature));
    return xasprintf(UNTRUSTED "signed by refit key %s\n%s\n" TRUSTED "%s\n%s\n", key_name(key->id).hex, first, label,
                     second);
}

static int signature_parse(const char *text, const char *label, SignatureRecord *record,
                           uint8_t label_signature[crypto_sign_BYTES], Error *error) {
    _cleanup_free_ char *copy = xstrdup(text);
    char *cursor = copy, *lines[4];

    for (size_t i = 0; i < ELEMENTSOF(lines); i++)
        lines[i] = text_next_line(&cursor);

    if (!lines[3] || !startswith(lines[2], TRUSTED) || base64_decode_exact(lines[1], record, sizeof(*record)) < 0 ||
        memcmp(record->algorithm, "ED", 2) != 0 ||
        base64_decode_exact(lines[3], label_signature, crypto_sign_BYTES) < 0)
        return error_set(error, -EBADMSG, "the signature is not in minisign's format");

    if (!streq(lines[2] + strlen(TRUSTED), label))
        return error_set(error, -EBADMSG,
                         "the signature was made for something else: its trusted comment is not \"%s\"", label);
    return 0;
}

static const PublicKey *keyring_find(const Keyring *keyring, const uint8_t id[KEY_ID_BYTES]) {
    for (size_t i = 0; i < keyring->count; i++)
        if (memcmp(keyring->keys[i].id, id, KEY_ID_BYTES) == 0)
            return &keyring->keys[i];
    return NULL;
}

int signature_verify(const Keyring *trusted, const char *signature, const char *label, const void *data, size_t size,
                     KeyName *ret_signer, Error *error) {
    uint8_t hash[crypto_generichash_BYTES_MAX], label_signature[crypto_sign_BYTES];
    _cleanup_buffer_ Buffer bytes = {0};
    SignatureRecord record;
    int r;

    r = signature_parse(signature, label, &record, label_signature, error);
    if (r < 0)
        return r;

    if (trusted) {
        const PublicKey *key = keyring_find(trusted, record.key_id);

        if (!key)
            return error_set(error, -EKEYREJECTED, "it is signed by key %s, which is not a trusted key",
                             key_name(record.key_id).hex);

        bytes = labelled(&record, label);
        crypto_generichash(hash, sizeof(hash), data, size, NULL, 0);
        if (crypto_sign_verify_detached(record.signature, hash, sizeof(hash), key->key) < 0 ||
            crypto_sign_verify_detached(label_signature, (uint8_t *)bytes.data, bytes.size, key->key) < 0)
            return error_set(error, -EBADMSG, "the signature does not match: it was altered after signing");
    }

    *ret_signer = key_name(record.key_id);
    return 0;
}
