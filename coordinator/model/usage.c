#include "coordinator/model/usage.h"

#include "coordinator/model/columns.h"

#define USAGE_COLUMN(kind, column) NUMBER_AS(column, DailyUsage, usage.of[kind]),

static const Attribute daily_usage_attributes[] = {
    NUMBER(DailyUsage, day),
    TEXT(DailyUsage, tenant),
    TEXT(DailyUsage, tenant_name),
    NUMBER(DailyUsage, month),
    USAGE_KINDS(USAGE_COLUMN) /* each ends with a comma */
    {0},
};

const RecordType daily_usage_record = {
    .table = "daily_usage",
    .size = sizeof(DailyUsage),
    .key_count = 2,
    .attributes = daily_usage_attributes,
};
