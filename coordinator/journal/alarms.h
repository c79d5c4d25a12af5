/* What a person should look at. An alarm outlasts its subject. */
#pragma once

#include "coordinator/model/fleet.h"

/* Past this, the one that has been quiet longest makes way. */
#define ALARMS_MAX 10000

/* Repeats of one kind for one subject are folded into one alarm, which keeps the last `detail`. Each is an event. */
void alarm_raise(Fleet *fleet, AlarmKind kind, const char *subject, const char *detail, usec_t now);

/* NULL if it was never raised. */
const Alarm *alarm_find(const Fleet *fleet, AlarmKind kind, const char *subject);

/* A guest can repeat itself without end, so it is an event at most every ten minutes. */
void alarm_raise_on_sandbox(Fleet *fleet, AlarmKind kind, const Sandbox *sandbox, uint64_t times, const char *detail,
                            usec_t now);
