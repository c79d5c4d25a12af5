#include "coordinator/rollout/pace.h"

#define NODES_STEP 4
#define QUICK_PLAN_USEC USEC_PER_MSEC

/* After a plan that is not quick, as a multiple of its time. */
#define PAUSE_FACTOR 4
#define LATE_PAUSE_FACTOR 8
#define PAUSE_USEC_MAX (250 * USEC_PER_MSEC)

size_t pace_begin_plan(Pace *pace, usec_t longest_wait) {
    size_t wanted;

    pace->was_late = longest_wait > PACE_LATE_USEC;
    wanted = pace->was_late ? 3 * pace->nodes / 4 : pace->nodes + NODES_STEP;
    pace->nodes = MAX(PACE_NODES_MIN, MIN(wanted, PACE_NODES_MAX));
    return pace->nodes;
}

void pace_end_plan(Pace *pace, usec_t began, usec_t now) {
    usec_t duration = now - began;

    if (duration > QUICK_PLAN_USEC)
        pace->next_usec = now + MIN((pace->was_late ? LATE_PAUSE_FACTOR : PAUSE_FACTOR) * duration, PAUSE_USEC_MAX);
}
