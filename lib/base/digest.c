#include "lib/base/digest.h"

#include <fcntl.h>
#include <nettle/base16.h>
#include <unistd.h>

#include "lib/base/text.h"

Hasher hasher_start(void) {
    Hasher hasher;

    sha256_init(&hasher);
    return hasher;
}

void hasher_add(Hasher *hasher, const void *data, size_t size) {
    if (size > 0)
        sha256_update(hasher, size, data);
}

void hasher_add_text(Hasher *hasher, const char *text) {
    hasher_add(hasher, text, strlen(text) + 1);
}

Digest hasher_finish(Hasher *hasher) {
    uint8_t bytes[SHA256_DIGEST_SIZE];
    Digest digest = {0};

    sha256_digest(hasher, sizeof(bytes), bytes);
    base16_encode_update(digest.hex, sizeof(bytes), bytes);
    return digest;
}

Digest digest_of(const void *data, size_t size) {
    Hasher hasher = hasher_start();

    hasher_add(&hasher, data, size);
    return hasher_finish(&hasher);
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

bool digest_is_valid(const char *text) {
    return text_is_hex(text, DIGEST_LENGTH);
}
