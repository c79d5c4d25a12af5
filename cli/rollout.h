/* For the commands that start a rollout. */
#pragma once

#include "cli/command.h"

/* Follows a rollout to its end, and fails unless it ends in the state `wanted`. Takes `first`, the rollout as it is
 * now. */
int rollout_watch(Invocation *invocation, json_t *first, const char *wanted);

/* Adds to `body` the terms in a mapping whose keys are named as the options of `rollout start` are. */
int rollout_read_terms(json_t *given, json_t *body, Error *error);
