/* What the sandbox runs of its own accord: its command at boot, its health probe, and its hook before a stop. */
#pragma once

#include "lib/base/clock.h"
#include "proto/guest.pb-c.h"

/* `text` is the JSON that lib/machine/workload.h describes. */
void workload_start(const char *text);
void workload_prepare_to_stop(void);

/* Probes when that is due, and gives the time at which it next is. */
usec_t workload_probe(usec_t now);

/* What passed on one kernel proves nothing of the next. */
void workload_probe_afresh(void);
Health workload_health(void);
