#include "coordinator/secrets/vault.h"

#include <sodium.h>

#include "lib/base/base64.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define KEY_BYTES crypto_aead_xchacha20poly1305_ietf_KEYBYTES
#define NONCE_BYTES crypto_aead_xchacha20poly1305_ietf_NPUBBYTES
#define OVERHEAD_BYTES (NONCE_BYTES + crypto_aead_xchacha20poly1305_ietf_ABYTES)

static int write_keys(const char *path, const uint8_t *key, const uint8_t *old_key, Error *error) {
    _cleanup_(text_wipep) char *first = base64_encode(key, KEY_BYTES),
                               *second = old_key ? base64_encode(old_key, KEY_BYTES) : NULL,
                               *text = xasprintf("%s\n%s%s", first, text_or(second, ""), second ? "\n" : "");

    return file_write_text(path, text, 0600, error);
}

int vault_change_key(Vault *vault, Error *error) {
    uint8_t *key = must(sodium_malloc(KEY_BYTES));
    int r;

    assert(!vault->old_key);
    randombytes_buf(key, KEY_BYTES);
    r = write_keys(vault->path, key, vault->key, error);
    if (r < 0)
        sodium_free(key);
    else
        vault->old_key = TAKE_VALUE(vault->key, key);
    return r;
}

int vault_drop_old_key(Vault *vault, Error *error) {
    int r;

    if (!vault->old_key)
        return 0;

    r = write_keys(vault->path, vault->key, NULL, error);
    if (r < 0)
        return r;

    sodium_free(TAKE_PTR(vault->old_key));
    return 0;
}

static int read_keys(Vault *vault, Error *error) {
    _cleanup_(text_wipep) char *text = NULL;
    char *first, *second;
    int r;

    r = file_read_text(vault->path, KIB, &text, error);
    if (r < 0)
        return r;

    second = text_strip(text);
    first = text_strip(strsep(&second, "\n"));
    if (second)
        vault->old_key = must(sodium_malloc(KEY_BYTES));

    if (base64_decode_exact(first, vault->key, KEY_BYTES) < 0 ||
        (second && base64_decode_exact(text_strip(second), vault->old_key, KEY_BYTES) < 0))
        return error_set(error, -EBADMSG, "%s is not %d bytes in base64", vault->path, KEY_BYTES);
    return 0;
}

int vault_open(const char *path, bool may_create, Vault *ret, Error *error) {
    int r;

    *ret = (Vault){.path = path, .key = must(sodium_malloc(KEY_BYTES))};
    if (may_create && !path_exists(path)) {
        randombytes_buf(ret->key, KEY_BYTES);
        return write_keys(path, ret->key, NULL, error);
    }

    r = read_keys(ret, error);
    if (r < 0)
        return error_prefix(error, r, "the key to the secrets must be restored, or replaced as docs/secrets.md says");
    return 0;
}

static char *describe_binding(const Secret *secret) {
    return xasprintf("refit secret v1 %s %s %s", secret->name, secret->id, secret->terms);
}

void vault_encrypt(const Vault *vault, Secret *secret, const char *value) {
    _cleanup_free_ char *binding = describe_binding(secret);
    _cleanup_free_ uint8_t *bytes = xcalloc(1, OVERHEAD_BYTES + strlen(value));

    randombytes_buf(bytes, NONCE_BYTES);
    crypto_aead_xchacha20poly1305_ietf_encrypt(bytes + NONCE_BYTES, NULL, (const uint8_t *)value, strlen(value),
                                               (const uint8_t *)binding, strlen(binding), NULL, bytes, vault->key);
    free(secret->ciphertext);
    secret->ciphertext = base64_encode(bytes, OVERHEAD_BYTES + strlen(value));
}

static char *decrypt(const uint8_t *key, const Secret *secret) {
    _cleanup_free_ char *binding = describe_binding(secret), *value = NULL;
    _cleanup_buffer_ Buffer bytes = {0};

    if (base64_decode(secret->ciphertext, &bytes) < 0 || bytes.size <= OVERHEAD_BYTES)
        return NULL;

    value = xcalloc(1, bytes.size);
    if (crypto_aead_xchacha20poly1305_ietf_decrypt((uint8_t *)value, NULL, NULL, (uint8_t *)bytes.data + NONCE_BYTES,
                                                   bytes.size - NONCE_BYTES, (const uint8_t *)binding, strlen(binding),
                                                   (uint8_t *)bytes.data, key) < 0)
        return NULL;
    return TAKE_PTR(value);
}

char *vault_decrypt(const Vault *vault, const Secret *secret) {
    char *value = decrypt(vault->key, secret);

    if (!value && vault->old_key)
        return decrypt(vault->old_key, secret);
    return value;
}

void vault_close(Vault *vault) {
    sodium_free(TAKE_PTR(vault->key));
    sodium_free(TAKE_PTR(vault->old_key));
}

static Digest hash_key(const uint8_t *key) {
    Hasher hasher = hasher_start();

    hasher_add_text(&hasher, "refit at-rest key v1");
    hasher_add(&hasher, key, KEY_BYTES);
    return hasher_finish(&hasher);
}

Digest vault_key_hash(const Vault *vault) {
    return hash_key(vault->key);
}

bool vault_has_key(const Vault *vault, const char *hash) {
    return isempty(hash) || streq(hash, hash_key(vault->key).hex) ||
           (vault->old_key && streq(hash, hash_key(vault->old_key).hex));
}

int vault_check_not_stale(const Vault *vault, Error *error) {
    if (vault->is_stale)
        return error_set(
            error, -EBUSY,
            "this coordinator's %s is not the fleet's key; copy it from the one that last rotated it, and restart",
            vault->path);
    return 0;
}
