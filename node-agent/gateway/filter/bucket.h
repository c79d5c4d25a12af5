/* A token bucket: a rate, and how much of it may be saved up. */
#pragma once

#include "lib/base/clock.h"

typedef struct Bucket {
    double rate; /* a second; 0 for no limit */
    double burst, tokens;
    usec_t filled_usec;
} Bucket;

/* Starts full. Changing it later gives nothing back. */
static inline void bucket_set(Bucket *bucket, double rate, double burst) {
    bucket->tokens = bucket->rate > 0 ? MIN(bucket->tokens, burst) : burst;
    bucket->rate = rate;
    bucket->burst = burst;
}

static inline size_t bucket_available(Bucket *bucket, usec_t now) {
    if (bucket->rate == 0)
        return SIZE_MAX;

    bucket->tokens = MIN(bucket->tokens + (double)(now - bucket->filled_usec) * bucket->rate / 1e6, bucket->burst);
    bucket->filled_usec = now;
    return bucket->tokens > 0 ? (size_t)bucket->tokens : 0;
}

static inline void bucket_take(Bucket *bucket, size_t amount) {
    bucket->tokens -= (double)amount;
}
