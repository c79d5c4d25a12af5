/* Counts over time, thinned for a chart. A step that is kept is exact. */
#pragma once

#include "coordinator/coverage/history.h"
#include "coordinator/coverage/milestones.h"

#define SERIES_STEPS_MAX 500

/* [{"time", "sandboxes": {DIGEST: count}}], from one time to the other. */
json_t *series_of_kernels(const History *history, usec_t from, usec_t to);

/* How long each step of that is: 0 unless they are merged. */
usec_t series_merged_width(const History *history, usec_t from, usec_t to);

/* [{"time", "covered", "total"}]. Where steps are merged, the worst of them is kept too. */
json_t *series_of_curve(const Curve *curve, usec_t from, usec_t to);
