#include "lib/base/base64.h"

#include <sodium.h>

#define VARIANT sodium_base64_VARIANT_ORIGINAL
#define URL_VARIANT sodium_base64_VARIANT_URLSAFE_NO_PADDING

static char *encode(const void *data, size_t size, int variant) {
    size_t room = sodium_base64_encoded_len(size, variant);

    return sodium_bin2base64(xcalloc(1, room), room, data, size, variant);
}

char *base64_encode(const void *data, size_t size) {
    return encode(data, size, VARIANT);
}

char *base64url_encode(const void *data, size_t size) {
    return encode(data, size, URL_VARIANT);
}

int base64_decode_exact(const char *text, void *target, size_t size) {
    size_t decoded;

    if (sodium_base642bin(target, size, text, strlen(text), NULL, &decoded, NULL, VARIANT) < 0 || decoded != size)
        return -EINVAL;
    return 0;
}

static int decode(const char *text, int variant, Buffer *ret) {
    size_t length = strlen(text);
    _cleanup_buffer_ Buffer bytes = {.data = xcalloc(1, length + 1), .capacity = length + 1, .limit = length};

    if (sodium_base642bin((unsigned char *)bytes.data, length, text, length, NULL, &bytes.size, NULL, variant) < 0)
        return -EINVAL;

    *ret = TAKE_STRUCT(bytes);
    return 0;
}

int base64_decode(const char *text, Buffer *ret) {
    return decode(text, VARIANT, ret);
}

int base64url_decode(const char *text, Buffer *ret) {
    return decode(text, URL_VARIANT, ret);
}
