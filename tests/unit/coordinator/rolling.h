/* A world in which rollouts run. */
#pragma once

#include "coordinator/fleet/reports.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/kernels/channels.h"
#include "coordinator/rollout/rollouts.h"
#include "coordinator/rollout/slots.h"
#include "tests/unit/coordinator/world.h"
#include "tests/unit/test.h"

#define SOAK_USEC USEC_PER_HOUR

/* On nodes a, b and so on, in turn. */
World *given_fleet(size_t nodes, size_t sandboxes);
Sandbox *nth_sandbox(const World *world, size_t index);
Sandbox *first_moving(const World *world);
size_t count_moving(const World *world);

/* With no caps, a soak of SOAK_USEC and a drain of a minute. */
Rollout *given_draft(const Kernel *kernel, const char *waves);
Rollout *start_draft(World *world, Rollout *draft);
Rollout *start_rollout(World *world, const Kernel *kernel, const char *waves);

/* Every order is carried out, or fails with `move_error`. Returns how many there were, without the withdrawn. */
size_t obey(World *world, const char *move_error, const Node *silent);

/* Obeys and lets soaks pass, for long enough for any rollout here to end. Returns how many moves there were. */
size_t obey_to_the_end(World *world, const Node *silent);
