/* What has happened lately, in order, for whoever follows the fleet or owns a sandbox. */
#pragma once

#include "coordinator/model/fleet.h"

/* At least this many of the newest are kept. */
#define EVENTS_KEPT 100000

/* Gives it an id and a time. `owner` is NULL unless it is about a sandbox. */
void event_add(Fleet *fleet, const Event *given, usec_t now);

json_t *event_describe(const Event *event);

/* The place in the fleet's list of the first event with a greater id. */
size_t events_after(const Fleet *fleet, uint64_t id);

/* 0 if there has been none. */
uint64_t events_last_id(const Fleet *fleet);
