/* SHA-256 digests, over Nettle, which uses the CPU's own instructions for them. */
#pragma once

#include <nettle/sha2.h>

#include "lib/base/error.h"
#include "lib/base/id.h"

#define DIGEST_LENGTH 64
#define DIGEST_SHORT "%.12s" /* how a digest is shown to people */
#define DIGEST_SHORT_LENGTH 12

typedef struct Digest {
    char hex[DIGEST_LENGTH + 1];
} Digest;

typedef struct sha256_ctx Hasher;

Hasher hasher_start(void);
void hasher_add(Hasher *hasher, const void *data, size_t size);

/* Adds a string with its NUL, so that ("ab", "c") and ("a", "bc") differ. */
void hasher_add_text(Hasher *hasher, const char *text);
Digest hasher_finish(Hasher *hasher);

Digest digest_of(const void *data, size_t size);
int digest_of_file(const char *path, Digest *ret, Error *error);
bool digest_is_valid(const char *text);

static inline bool digest_is_valid_or_empty(const char *text) {
    return text[0] == '\0' || digest_is_valid(text);
}
