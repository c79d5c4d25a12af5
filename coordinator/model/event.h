/* An event, and how far through the events each webhook is. */
#pragma once

#include "coordinator/model/attribute.h"
#include "lib/base/clock.h"

typedef enum EventKind {
    EVENT_DRAIN_STARTED,
    EVENT_DRAIN_CANCELLED,
    EVENT_REBOOTED,
    EVENT_ROLLOUT_STARTED,
    EVENT_ROLLOUT_ENDED,
    EVENT_KERNEL_REVOKED,
    EVENT_ALARM,
    EVENT_CARRIED,
    EVENT_PAUSED,
    EVENT_PAUSE_FAILED,
    EVENT_RESUMED,
    EVENT_OUT_OF_MEMORY,
    EVENT_BUDGET_SPENT,
    EVENT_EXPIRED,
    EVENT_REMOVED,
    EVENT_MOVED,
    EVENT_MOVE_FAILED,
} EventKind;

typedef struct Event {
    uint64_t id; /* 1, 2, 3, ... */
    usec_t time_usec;
    EventKind kind;
    const char *subject, *detail;
    const char *owner;    /* of the sandbox that is its subject, or "" */
    usec_t deadline_usec; /* of a drain */
} Event;

/* How far through the events a webhook has got. */
typedef struct Bookmark {
    char *webhook;
    uint64_t event;
    uint64_t dropped; /* events that its receiver would not take, or that aged out first */
} Bookmark;

/* As the API and the store name them. Each list ends with NULL. */
extern const char *const event_kind_names[];

extern const RecordType event_record;
extern const RecordType bookmark_record;
