#include "coordinator/model/audit-entry.h"

#include "coordinator/model/columns.h"

static const Attribute audit_entry_attributes[] = {
    NUMBER(AuditEntry, id),         NUMBER(AuditEntry, time_usec),
    HEAP_TEXT(AuditEntry, actor),   HEAP_TEXT(AuditEntry, action),
    HEAP_TEXT(AuditEntry, subject), HEAP_TEXT(AuditEntry, detail),
    NUMBER(AuditEntry, incident),   FLAG(AuditEntry, is_drill),
    TEXT(AuditEntry, hash),         {0},
};

const RecordType audit_entry_record = {
    .table = "audit",
    .size = sizeof(AuditEntry),
    .key_count = 1,
    .attributes = audit_entry_attributes,
};
