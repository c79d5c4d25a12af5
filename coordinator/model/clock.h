/* The two clocks. Dates are for people and for the store. Deadlines are monotonic. */
#pragma once

#include "lib/base/clock.h"

typedef struct Clock {
    usec_t realtime, monotonic;
} Clock;

static inline Clock clock_now(void) {
    return (Clock){.realtime = now_realtime(), .monotonic = now_monotonic()};
}
