/* Incidents. Their timelines are the audit log's entries that name them. */
#pragma once

#include "coordinator/access/caller.h"

#define INCIDENT_TITLE_MAX 300

/* `reference` is a number, or "latest". */
int incident_find(const Fleet *fleet, const char *reference, Incident **ret, Error *error);

/* With an id of 0, the latest that is open and no drill, or NULL. Refuses one that is closed. */
int incident_choose(const Fleet *fleet, uint64_t id, Incident **ret, Error *error);

int incident_open(Fleet *fleet, const Caller *caller, const char *title, Incident **ret, Error *error);

/* The same as a step of something that has been permitted. `drill_name` is NULL unless it is a drill. */
Incident *incident_add(Fleet *fleet, const char *title, const char *drill_name, const char *actor, usec_t now);

/* The open incident of this kind of alarm, which it opens if need be. So no tenant can open them without end. */
Incident *incident_for_alarm(Fleet *fleet, AlarmKind kind, const char *title, const char *actor, usec_t now);

/* A closed one still takes notes, since much is learned afterwards. */
int incident_note(Fleet *fleet, const Caller *caller, const Incident *incident, const char *text, Error *error);

/* Refuses while it has sandboxes in quarantine. */
int incident_close(Fleet *fleet, const Caller *caller, Incident *incident, const char *resolution, Error *error);

/* Drills do not count. */
size_t incidents_count_open(const Fleet *fleet);
