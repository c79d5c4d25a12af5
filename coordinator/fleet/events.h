/* What has happened lately, in order, for whoever follows the fleet or owns a sandbox. */
#pragma once

#include "coordinator/fleet/fleet.h"

/* At least this many of the newest are kept. */
#define EVENTS_KEPT 100000

typedef struct News {
    EventKind kind;
    const char *subject, *detail;
    const char *owner; /* NULL unless it is about a sandbox */
    usec_t deadline_usec;
} News;

void event_add(Fleet *fleet, const News *news, usec_t now);

json_t *event_describe(const Event *event);

/* The place in the fleet's list of the first event with a greater id. */
size_t events_after(const Fleet *fleet, uint64_t id);

/* 0 if there has been none. */
uint64_t events_last_id(const Fleet *fleet);
