/* Alarms that an operator's own programs raise, as autopilot does. */
#pragma once

#include "coordinator/access/caller.h"

int alarm_report(Fleet *fleet, const Caller *caller, AlarmKind kind, const char *subject, const char *detail,
                 Error *error);
