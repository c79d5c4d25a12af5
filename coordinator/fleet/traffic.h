/* The log of what the gateways allowed and denied. */
#pragma once

#include "coordinator/model/fleet.h"

/* The log keeps the lines that were last added to. */
#define TRAFFIC_PER_SANDBOX_MAX 500
#define TRAFFIC_IN_ALL_MAX 100000

/* Takes all of it, or none. */
int traffic_take(Fleet *fleet, const Node *node, const Traffic *traffic, bool is_logged, usec_t now, Error *error);
