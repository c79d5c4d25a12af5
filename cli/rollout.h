/* For the commands that start a rollout. */
#pragma once

#include "cli/command.h"

/* Follows it to its end, and fails unless it reaches the state `wanted`. Takes `rollout`. */
int rollout_watch(Invocation *invocation, json_t *first, const char *wanted);

/* Adds to `body` the terms in a mapping whose keys are named as the options of `rollout start` are. */
int rollout_read_terms(json_t *given, json_t *body, Error *error);
