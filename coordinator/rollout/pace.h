/* Makes rollouts give way to the API when the coordinator is short of time.
 *
 * Each reply waits for a commit, and each move adds to several. So, as TCP does with its window, a plan may give orders
 * to a few more nodes each time while replies are prompt, and to a quarter fewer when they are late. It never falls to
 * none, so no load can keep a fleet from being patched. An emergency rollout always has the most. */
#pragma once

#include "lib/base/clock.h"

#define PACE_NODES_MIN 16
#define PACE_NODES_MAX 512
#define PACE_LATE_USEC (40 * USEC_PER_MSEC)

/* Zeroed, it is at its slowest. */
typedef struct Pace {
    size_t nodes; /* that the last plan could give orders to */
    bool was_late;
    usec_t next_usec; /* monotonic: the next plan comes no sooner */
} Pace;

/* Before a plan, with the longest that a reply has waited for its commit since the last. Gives the plan's nodes. */
size_t pace_begin_plan(Pace *pace, usec_t longest_wait);

/* A large fleet takes long to plan for, so other work then gets its turn. */
void pace_end_plan(Pace *pace, usec_t began, usec_t now);
