#include "coordinator/model/event.h"

#include "coordinator/model/columns.h"

const char *const event_kind_names[] = {
    "drain-started", "drain-cancelled", "rebooted", "rollout-started", "rollout-ended", "kernel-revoked",
    "alarm",         "carried",         "paused",   "pause-failed",    "resumed",       "out-of-memory",
    "budget-spent",  "expired",         "removed",  "moved",           "move-failed",   NULL};

static const Attribute event_attributes[] = {
    NUMBER(Event, id),       NUMBER(Event, time_usec), ENUM(Event, kind, event_kind_names), HEAP_TEXT(Event, subject),
    HEAP_TEXT(Event, owner), HEAP_TEXT(Event, detail), NUMBER(Event, deadline_usec),        {0},
};

const RecordType event_record = {
    .table = "events",
    .size = sizeof(Event),
    .key_count = 1,
    .attributes = event_attributes,
};

static const Attribute bookmark_attributes[] = {
    TEXT(Bookmark, webhook), NUMBER(Bookmark, event), NUMBER(Bookmark, dropped), {0}};

const RecordType bookmark_record = {
    .table = "bookmarks",
    .size = sizeof(Bookmark),
    .key_count = 1,
    .attributes = bookmark_attributes,
};
