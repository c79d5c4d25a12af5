/* Lets work through at a steady rate, after a burst. Zeroed, it has its whole burst. */
#pragma once

#include "lib/base/clock.h"

typedef struct Throttle {
    usec_t paid_usec; /* monotonic: when all that it has let through will have been paid for */
} Throttle;

#define THROTTLE_BURST_USEC (5 * USEC_PER_SEC)

static inline bool throttle_is_open(const Throttle *throttle, usec_t now) {
    return throttle->paid_usec < now + THROTTLE_BURST_USEC;
}

static inline void throttle_charge(Throttle *throttle, uint64_t units, uint64_t units_per_second, usec_t now) {
    throttle->paid_usec = MAX(throttle->paid_usec, now) + units * USEC_PER_SEC / units_per_second;
}
