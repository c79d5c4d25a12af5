/* The one place where the coordinator reads the time for a decision. */
#pragma once

#include "coordinator/fleet/fleet.h"

static inline Clock clock_now(void) {
    return (Clock){now_realtime(), now_monotonic()};
}
