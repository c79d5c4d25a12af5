/* The fleet as one rollout's planner sees it. Each member's userdata is its sandbox. */
#pragma once

#include "coordinator/model/fleet.h"
#include "coordinator/rollout/planner.h"

/* With a member for each sandbox that the rollout is about. */
FleetView rollout_survey(const Fleet *fleet, const Rollout *rollout, Clock now);

/* For a rollout that is under way. It looks only at the nodes that have changed since the last time, and first puts
 * their sandboxes through the gates. Of members that are alike, it lists no more than could move at once. */
FleetView rollout_review(Fleet *fleet, Rollout *rollout, Clock now);

void fleet_view_done(FleetView *view);

/* The kernel that the rollout wants this sandbox on. */
const char *rollout_kernel_for(const Fleet *fleet, const Rollout *rollout, const Sandbox *sandbox);
