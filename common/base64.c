#include "common/base64.h"

#include <sodium.h>

#define VARIANT sodium_base64_VARIANT_ORIGINAL

char *base64_encode(const void *data, size_t size) {
    size_t room = sodium_base64_encoded_len(size, VARIANT);

    return sodium_bin2base64(xcalloc(1, room), room, data, size, VARIANT);
}

int base64_decode_exact(const char *text, void *target, size_t size) {
    size_t decoded;

    if (sodium_base642bin(target, size, text, strlen(text), NULL, &decoded, NULL, VARIANT) < 0 || decoded != size)
        return -EINVAL;
    return 0;
}

int base64_decode(const char *text, Buffer *ret) {
    size_t length = strlen(text);
    _cleanup_buffer_ Buffer bytes = {.data = xcalloc(1, length + 1), .capacity = length + 1, .limit = length};

    if (sodium_base642bin((unsigned char *)bytes.data, length, text, length, NULL, &bytes.size, NULL, VARIANT) < 0)
        return -EINVAL;

    *ret = TAKE_STRUCT(bytes);
    return 0;
}
