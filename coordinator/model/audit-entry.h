/* One entry of the audit log. */
#pragma once

#include "coordinator/model/attribute.h"
#include "lib/base/clock.h"

typedef struct AuditEntry {
    uint64_t id; /* 1, 2, 3, ... */
    usec_t time_usec;
    const char *actor, *action, *subject, *detail;
    uint64_t incident; /* whose timeline it belongs to, or 0 */
    bool is_drill;
    char *hash;
} AuditEntry;

extern const RecordType audit_entry_record;
