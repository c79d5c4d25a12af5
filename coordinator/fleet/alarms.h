/* Signs that a sandbox is doing what it should not. An alarm outlasts its sandbox. */
#pragma once

#include "coordinator/fleet/fleet.h"

/* Past this, the one that has been quiet longest makes way. */
#define ALARMS_MAX 10000

/* Repeats for one sandbox are folded into one alarm, which keeps the last `detail`. */
void alarm_raise(Fleet *fleet, AlarmKind kind, const Sandbox *sandbox, uint64_t times, const char *detail, usec_t now);
