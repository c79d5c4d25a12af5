/* Turns the signs of an intruder that nodes report into alarms. */
#pragma once

#include "coordinator/model/fleet.h"

/* The fleet's `denial_burst` counts within this. */
#define BURST_WINDOW_USEC USEC_PER_MINUTE

/* The report and the traffic have been checked. */
void detect_in_report(Fleet *fleet, Sandbox *sandbox, const SandboxReport *report, usec_t now);
void detect_in_traffic(Fleet *fleet, Sandbox *sandbox, const Traffic *traffic, usec_t now);

/* False if it was last marked for this incident too, so that a timeline names it once. */
bool sandbox_mark_suspect(Sandbox *sandbox, const Incident *incident);
