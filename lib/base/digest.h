/* SHA-256 digests, which name kernels, images and files, and random identifiers. */
#pragma once

#include <sodium.h>

#include "lib/base/error.h"

#define DIGEST_LENGTH 64
#define DIGEST_SHORT "%.12s" /* how a digest is shown to people */

typedef struct Digest {
    char hex[DIGEST_LENGTH + 1];
} Digest;

typedef crypto_hash_sha256_state Hasher;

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

#define ID_LENGTH 16

typedef struct Id {
    char hex[ID_LENGTH + 1];
} Id;

Id id_random(void);
bool id_is_valid(const char *text);
