#include "lib/base/digest.h"

#include <fcntl.h>
#include <gnutls/crypto.h>
#include <unistd.h>

#include "lib/base/text.h"

Hasher hasher_start(void) {
    Hasher hasher;

    crypto_hash_sha256_init(&hasher);
    return hasher;
}

void hasher_add(Hasher *hasher, const void *data, size_t size) {
    crypto_hash_sha256_update(hasher, data, size);
}

void hasher_add_text(Hasher *hasher, const char *text) {
    hasher_add(hasher, text, strlen(text) + 1);
}

Digest hasher_finish(Hasher *hasher) {
    unsigned char bytes[crypto_hash_sha256_BYTES];
    Digest digest;

    crypto_hash_sha256_final(hasher, bytes);
    sodium_bin2hex(digest.hex, sizeof(digest.hex), bytes, sizeof(bytes));
    return digest;
}

/* GnuTLS uses the CPU's own instructions for it, which for a kernel is several times as quick. */
Digest digest_of(const void *data, size_t size) {
    unsigned char bytes[crypto_hash_sha256_BYTES];
    Digest digest;

    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, data, size, bytes) < 0)
        crypto_hash_sha256(bytes, data, size);
    sodium_bin2hex(digest.hex, sizeof(digest.hex), bytes, sizeof(bytes));
    return digest;
}

int digest_of_file(const char *path, Digest *ret, Error *error) {
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    Hasher hasher = hasher_start();
    char chunk[64 * KIB];
    ssize_t n;

    if (fd < 0)
        return error_set(error, -errno, "cannot open %s: %m", path);

    while ((n = read(fd, chunk, sizeof(chunk))) > 0)
        hasher_add(&hasher, chunk, (size_t)n);
    if (n < 0)
        return error_set(error, -errno, "cannot read %s: %m", path);

    *ret = hasher_finish(&hasher);
    return 0;
}

static bool is_hex(const char *text, size_t length) {
    return strnlen(text, length + 1) == length && consists_of(text, "0123456789abcdef");
}

bool digest_is_valid(const char *text) {
    return is_hex(text, DIGEST_LENGTH);
}

Id id_random(void) {
    unsigned char bytes[ID_LENGTH / 2];
    Id id;

    randombytes_buf(bytes, sizeof(bytes));
    sodium_bin2hex(id.hex, sizeof(id.hex), bytes, sizeof(bytes));
    return id;
}

bool id_is_valid(const char *text) {
    return is_hex(text, ID_LENGTH);
}
