#include "coordinator/model/alarm.h"

#include "coordinator/model/columns.h"

const char *const alarm_kind_names[] = {"foreign-token",  "decoy-used",       "vmm-killed",  "denial-burst",
                                        "rollout-halted", "rolled-back",      "left-behind", "deadline-missed",
                                        "unknown-kernel", "name-clash",       "stale-key",   "backup-outdated",
                                        "over-limit",     "autopilot-failed", "end-of-life", NULL};

static const Attribute alarm_attributes[] = {
    TEXT(Alarm, id),
    ENUM(Alarm, kind, alarm_kind_names),
    TEXT(Alarm, subject),
    TEXT(Alarm, sandbox),
    TEXT(Alarm, node),
    TEXT(Alarm, detail),
    NUMBER(Alarm, count),
    NUMBER(Alarm, first_usec),
    NUMBER(Alarm, last_usec),
    FLAG(Alarm, is_drill),
    {0},
};

const RecordType alarm_record = {
    .table = "alarms",
    .size = sizeof(Alarm),
    .key_count = 1,
    .attributes = alarm_attributes,
};
