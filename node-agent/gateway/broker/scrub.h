/* Overwrites a key, as it is or anywhere in base64, with as many stars. This is pure. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/secret/secret.h"

/* The key, and its base64 at three alignments in two alphabets. */
#define NEEDLES_MAX 7

typedef struct Needles {
    struct Needle {
        const char *text;
        size_t length;
    } items[NEEDLES_MAX];
    size_t count, longest;
    bool may_hold[256]; /* by character */
    char room[];
} Needles;

/* `needles` has needles_size() bytes, and `room` starts with the key and a NUL. */
size_t needles_size(size_t key_length);
void needles_prepare(Needles *needles);

typedef struct Scrubber {
    const Needles *keys[SANDBOX_SECRETS_MAX];
    size_t count;
} Scrubber;

/* Gives how many bytes are safe to pass on. The rest must come again, in front of whatever follows them. */
size_t scrub(const Scrubber *scrubber, char *data, size_t size);
