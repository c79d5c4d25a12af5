/* Incidents. Their timelines are the audit log's entries that name them. */
#pragma once

#include "coordinator/fleet/audit.h"

/* `reference` is a number, or "latest". */
int incident_find(const Fleet *fleet, const char *reference, Incident **ret, Error *error);

/* `drill_name` is NULL unless it is one. */
Incident *incident_open(Fleet *fleet, const char *title, const char *drill_name, const char *actor, usec_t now);

/* The latest that is open and no drill; with a `rule`, the latest that this rule opened. NULL if there is none. */
Incident *incident_current(const Fleet *fleet, const char *rule);

/* Refuses while it has sandboxes in quarantine. */
int incident_close(Fleet *fleet, Incident *incident, const char *resolution, const char *actor, usec_t now,
                   Error *error);

/* Drills do not count. */
size_t incidents_count_open(const Fleet *fleet);
