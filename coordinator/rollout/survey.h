/* The fleet as one rollout's planner sees it. */
#pragma once

#include "coordinator/fleet/fleet.h"
#include "coordinator/rollout/planner.h"

/* Each member's userdata is its sandbox. */
Situation rollout_survey(const Fleet *fleet, const Rollout *rollout, Clock now);
void situation_done(Situation *situation);

/* The kernel that the rollout wants this sandbox on. */
const char *rollout_kernel_for(const Fleet *fleet, const Rollout *rollout, const Sandbox *sandbox);
