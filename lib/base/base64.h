/* Base64, in the standard alphabet with padding. */
#pragma once

#include "lib/base/buffer.h"

char *base64_encode(const void *data, size_t size);

/* Succeeds only if `text` stands for exactly `size` bytes. */
int base64_decode_exact(const char *text, void *target, size_t size);
int base64_decode(const char *text, Buffer *ret);

/* In the alphabet for URLs, with no padding. */
char *base64url_encode(const void *data, size_t size);
int base64url_decode(const char *text, Buffer *ret);
