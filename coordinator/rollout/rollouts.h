/* Starts, steers and ends rollouts, and carries out what the planner decides. */
#pragma once

#include "coordinator/access/caller.h"

/* An emergency cuts these down to at most this much. */
#define EMERGENCY_SOAK_USEC (10 * USEC_PER_SEC)
#define EMERGENCY_DRAIN_USEC (30 * USEC_PER_SEC)

/* With the default terms, for the caller to fill in. */
Rollout *rollout_draft(void);

static inline void rollout_freep(Rollout **draft) {
    record_free(RECORD_ROLLOUT, *draft);
}

/* Checks a draft's terms, and fills in what follows from them and from the fleet as it is now. */
int rollout_prepare(const Fleet *fleet, Rollout *draft, Error *error);

/* Takes a draft that was just prepared, unless it fails. It takes over from a rollout that is under way on the channel.
 */
int rollout_start(Fleet *fleet, const Caller *caller, Rollout *draft, Error *error);

/* Moves that have been ordered go on. */
int rollout_pause(Fleet *fleet, const Caller *caller, Rollout *rollout, Error *error);
int rollout_resume(Fleet *fleet, const Caller *caller, Rollout *rollout, Error *error);

/* Sandboxes that have moved, or have begun to drain, stay where that takes them. */
int rollout_abort(Fleet *fleet, const Caller *caller, Rollout *rollout, Error *error);

/* Also after its end, if it is its channel's latest. */
int rollout_roll_back(Fleet *fleet, const Caller *caller, Rollout *rollout, Error *error);

/* By id, or "latest". */
int rollout_find(const Fleet *fleet, const char *reference, Rollout **ret, Error *error);

void rollouts_advance(Fleet *fleet, Clock now);
