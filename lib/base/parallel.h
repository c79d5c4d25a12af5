/* Spreads independent pieces of work over the cores. It blocks, so it is not for an event loop. */
#pragma once

#include "lib/base/base.h"

/* Calls `run` once for each index below `count`, in any order, and returns when all are done. */
void parallel_for(size_t count, void (*run)(size_t index, void *userdata), void *userdata);
