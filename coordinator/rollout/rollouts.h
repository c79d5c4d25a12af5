/* Starts and ends rollouts, and carries out what the planner decides. */
#pragma once

#include "coordinator/fleet/fleet.h"

#define DEFAULT_SOAK_USEC USEC_PER_MINUTE

typedef struct RolloutRequest {
    Channel *channel;
    const Kernel *kernel;
    const char *author, *waves;
    usec_t soak_usec, drain_usec;
} RolloutRequest;

/* It takes over from one that is under way on the channel. */
int rollout_start(Fleet *fleet, const RolloutRequest *request, Clock now, Rollout **ret, Error *error);

/* No more sandboxes are moved. Those that have been stay where they are. */
int rollout_abort(Fleet *fleet, Rollout *rollout, Clock now, Error *error);

/* By id, or "latest". */
int rollout_find(const Fleet *fleet, const char *reference, Rollout **ret, Error *error);

void rollouts_advance(Fleet *fleet, Clock now);
