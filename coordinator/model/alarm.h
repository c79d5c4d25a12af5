/* Something that a person should look at. */
#pragma once

#include "coordinator/model/attribute.h"
#include "lib/base/clock.h"

typedef enum AlarmKind {
    ALARM_FOREIGN_TOKEN,
    ALARM_DECOY_USED,
    ALARM_VMM_KILLED,
    ALARM_DENIAL_BURST,
    SANDBOX_ALARM_COUNT,

    ALARM_ROLLOUT_HALTED = SANDBOX_ALARM_COUNT,
    ALARM_ROLLED_BACK,
    ALARM_LEFT_BEHIND,
    ALARM_DEADLINE_MISSED,
    ALARM_UNKNOWN_KERNEL,
    ALARM_NAME_CLASH,
    ALARM_STALE_KEY,
    ALARM_BACKUP_OUTDATED,
    ALARM_OVER_LIMIT,

    /* An operator's token may raise these. */
    ALARM_AUTOPILOT_FAILED,
    ALARM_END_OF_LIFE,
} AlarmKind;

typedef struct Alarm {
    char *id;
    AlarmKind kind;
    char *subject;
    char *sandbox, *node; /* "" unless it is about one */
    char *detail;
    uint64_t count;
    usec_t first_usec, last_usec;
    bool is_drill;

    usec_t announced_usec;
} Alarm;

/* As the API and the store name them. Each list ends with NULL. */
extern const char *const alarm_kind_names[];

extern const RecordType alarm_record;
