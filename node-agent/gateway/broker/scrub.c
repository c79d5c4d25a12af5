#include "node-agent/gateway/broker/scrub.h"

#include <ctype.h>
#include <sodium.h>

static size_t encoded_size(size_t key_length) {
    return sodium_base64_ENCODED_LEN(key_length + 2, sodium_base64_VARIANT_ORIGINAL);
}

size_t needles_size(size_t key_length) {
    return sizeof(Needles) + NEEDLES_MAX * encoded_size(key_length);
}

static void add(Needles *needles, const char *text, size_t length) {
    ARRAY_FOREACH(known, needles->items, needles->count)
        if (known->length == length && memcmp(known->text, text, length) == 0)
            return;

    needles->items[needles->count++] = (struct Needle){.text = text, .length = length};
    needles->longest = MAX(needles->longest, length);
}

/* Of each encoding, only the characters that depend on nothing but the key are looked for. */
void needles_prepare(Needles *needles) {
    static const int alphabets[] = {sodium_base64_VARIANT_ORIGINAL, sodium_base64_VARIANT_URLSAFE};
    size_t length = strlen(needles->room), size = encoded_size(length);
    uint8_t shifted[2 + SECRET_VALUE_MAX] = {0};
    char *next = needles->room + size;

    needles->count = needles->longest = 0;
    add(needles, needles->room, length);

    memcpy(shifted + 2, needles->room, length);
    ARRAY_FOREACH(alphabet, alphabets, ELEMENTSOF(alphabets))
        for (size_t before = 0; before < 3; before++, next += size) {
            size_t first = (before * 8 + 5) / 6, end = (before + length) * 8 / 6;

            sodium_bin2base64(next, size, shifted + 2 - before, before + length, *alphabet);
            add(needles, next + first, end - first);
        }
    sodium_memzero(shifted, sizeof(shifted));

    for (int c = 0; c < 256; c++)
        needles->may_hold[c] = c != 0 && (isalnum(c) || strchr("+/-_", c) || strchr(needles->room, c));
}

/* Any last word is held back, and not just one that starts as the key does: a guest that could have its guesses
 * echoed would otherwise learn the key from the timing, a character at a time. */
size_t scrub(const Scrubber *scrubber, char *data, size_t size) {
    size_t held = 0;

    for (size_t i = 0; i < scrubber->count; i++) {
        const Needles *needles = scrubber->keys[i];
        size_t word = 0;

        ARRAY_FOREACH(needle, needles->items, needles->count)
            for (char *at = data; (at = memmem(at, size - (size_t)(at - data), needle->text, needle->length));
                 at += needle->length)
                memset(at, '*', needle->length);

        while (word < MIN(size, needles->longest - 1) && needles->may_hold[(unsigned char)data[size - word - 1]])
            word++;
        held = MAX(held, word);
    }
    return size - held;
}
