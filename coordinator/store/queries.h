/* Questions about the records that are too many to keep in memory. */
#pragma once

#include "coordinator/store/store.h"

typedef struct AuditQuery {
    uint64_t after, last, limit;
    uint64_t incident; /* 0 for all */
    bool is_newest_first;
} AuditQuery;

void store_read_audit(Store *store, const AuditQuery *query, RecordsCallback callback, void *userdata);

typedef enum UsageGrouping {
    USAGE_IN_TOTAL,
    USAGE_BY_MONTH,
    USAGE_BY_DAY,
} UsageGrouping;

typedef struct UsageQuery {
    uint64_t first_day, last_day;
    const char *tenant_id, *tenant_name; /* one at most; the name finds removed tenants too */
    UsageGrouping grouping;
    uint64_t offset, limit;
} UsageQuery;

/* Gives a DailyUsage with the sums for each tenant and period, and the first day and month of those. */
void store_read_usage(Store *store, const UsageQuery *query, RecordsCallback callback, void *userdata);
