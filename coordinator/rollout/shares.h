/* Numbers of sandboxes, given outright or as a part of a whole: "3" or "10%". */
#pragma once

#include "lib/base/error.h"

#define WAVES_MAX 20

typedef struct Share {
    uint64_t amount;
    bool is_percent;
} Share;

int share_parse(const char *text, Share *ret);

/* As a limit: a percentage is rounded down, but never to nothing. `text` has been checked. */
uint64_t share_limit(const char *text, uint64_t whole);

/* How many sandboxes are on the target by the end of each wave. */
typedef struct Waves {
    Share items[WAVES_MAX];
    size_t count;
} Waves;

/* Adds a last wave of 100% where that is missing. */
int waves_parse(const char *text, Waves *ret, Error *error);

/* Past the last wave, it is the whole. */
uint64_t wave_size(const Waves *waves, size_t wave, uint64_t whole);
