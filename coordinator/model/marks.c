#include "coordinator/model/marks.h"

#define QUOTES_IN_PAIR 4

/* FNV-1a. Whoever makes labels collide only slows a search down. */
#define HASH_START UINT64_C(0xcbf29ce484222325)
#define HASH_FACTOR UINT64_C(0x100000001b3)

static uint64_t mark_pair(uint64_t hash) {
    hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return UINT64_C(1) << (hash >> 58) | UINT64_C(1) << (hash >> 52 & 63) | UINT64_C(1) << (hash >> 46 & 63);
}

uint64_t marks_of(const char *object) {
    uint64_t marks = 0, hash = HASH_START;
    bool is_escaped = false;
    unsigned quotes = 0;

    for (const char *next = object; *next; next++) {
        quotes += *next == '"' && !is_escaped;
        is_escaped = *next == '\\' && !is_escaped;
        if (quotes > 0)
            hash = (hash ^ (uint8_t)*next) * HASH_FACTOR;

        if (quotes == QUOTES_IN_PAIR) {
            marks |= mark_pair(TAKE_VALUE(hash, HASH_START));
            quotes = 0;
        }
    }
    return marks;
}
