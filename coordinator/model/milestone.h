/* The shares of the fleet, in percent, at which a fix, a rollout and a rotation are timed. */
#pragma once

#define MILESTONE_COUNT 3

static const unsigned milestone_percents[MILESTONE_COUNT] = {50, 95, 100};
