#pragma once

#include "lib/base/worker.h"
#include "node-agent/agent/gateway/filter-control.h"

/* Does its jobs on the loop, at its next turn. */
Worker *instant_worker(sd_event *event);

/* One request to a model, and one connection that the policy refuses. */
void simulate_spending(const char *sandbox);
void simulate_denial(const FilterControl *filter, const char *sandbox);
