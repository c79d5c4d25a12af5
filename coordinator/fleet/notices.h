/* The events that tell a sandbox's owner what has happened to it. */
#pragma once

#include "coordinator/model/fleet.h"

void notice_add(Fleet *fleet, const Sandbox *sandbox, EventKind kind, const char *detail, usec_t now);

/* For the difference between two of its node's reports. The sandbox has the later one already. */
void notice_changes(Fleet *fleet, const Sandbox *sandbox, const SandboxReported *before, usec_t now);
