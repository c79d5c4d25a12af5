/* What must hold, judged by the simulated VMs and never by the coordinator's word. */
#pragma once

#include "tests/sim/leader.h"

/* `terms` are those of every rollout in the run. */
void check_caps(const Leader *leader, const Rollout *terms);
void check_coverage(const Leader *leader);
void check_places(const Sim *sim);

/* Once the last rollout has ended and the fleet is at rest. */
void check_outcome(const Leader *leader, const Rollout *rollout);

/* The same, for a run with one rollout, no faults and nobody's meddling. */
void check_verdict(const Leader *leader, const Rollout *rollout);

/* Once all is at rest. */
void check_disks(const Leader *leader);
