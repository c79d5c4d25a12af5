#include "coordinator/store/queries.h"

#include "coordinator/store/statements.h"
#include "lib/base/text.h"

#define USAGE_SUM(kind, column) ", CAST(SUM(" column ") AS BIGINT)"

void store_read_audit(Store *store, const AuditQuery *query, RecordsCallback callback, void *userdata) {
    _cleanup_(statements_done) Statements statements = statements_make(&audit_entry_record);
    const RecordQuery records = {
        .kind = RECORD_AUDIT,
        .sql = xasprintf("%s WHERE id > $1 AND id <= $2 AND %s ORDER BY id %s LIMIT $4", statements.select,
                         query->incident > 0 ? "incident > 0 AND incident = $3" : "incident >= $3",
                         query->is_newest_first ? "DESC" : "ASC"),
        .values = {{.number = (int64_t)query->after},
                   {.number = (int64_t)query->last},
                   {.number = (int64_t)query->incident},
                   {.number = (int64_t)query->limit}},
        .value_count = 4,
    };

    store_read(store, &records, callback, userdata);
}

void store_read_usage(Store *store, const UsageQuery *query, RecordsCallback callback, void *userdata) {
    static const char *const periods[] = {
        [USAGE_IN_TOTAL] = "", [USAGE_BY_MONTH] = "month, ", [USAGE_BY_DAY] = "day, "};
    const char *filter = query->tenant_name ? "tenant_name =" : query->tenant_id ? "tenant =" : "tenant <>";
    const RecordQuery records = {
        .kind = RECORD_USAGE,
        .sql = xasprintf("SELECT MIN(day), tenant, tenant_name, MIN(month)" USAGE_KINDS(
                             USAGE_SUM) " FROM daily_usage"
                                        " WHERE day >= $1 AND day <= $2 AND %s $3 GROUP BY %stenant_name, tenant"
                                        " ORDER BY %stenant_name, tenant LIMIT $4 OFFSET $5",
                         filter, periods[query->grouping], periods[query->grouping]),
        .values = {{.number = (int64_t)query->first_day},
                   {.number = (int64_t)query->last_day},
                   {.text = xstrdup(text_or(query->tenant_name, text_or(query->tenant_id, "")))},
                   {.number = (int64_t)query->limit},
                   {.number = (int64_t)query->offset}},
        .value_count = 5,
    };

    store_read(store, &records, callback, userdata);
}
