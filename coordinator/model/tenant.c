#include "coordinator/model/tenant.h"

#include "coordinator/model/columns.h"
#include "proto/message.h"

#define QUOTA_NAME(kind, key, ...) [kind] = (key),
#define QUOTA_DEFAULT(kind, key, initial, least) .of[kind] = (initial),
#define QUOTA_COLUMN(kind, key, ...) NUMBER_AS("quota_" key, Tenant, quota.of[kind]),
#define USAGE_COLUMN(kind, column) NUMBER_AS(column, Tenant, today.of[kind]),

const char *const quota_names[QUOTA_KIND_COUNT + 1] = {QUOTA_KINDS(QUOTA_NAME)};
const Quota quota_defaults = {QUOTA_KINDS(QUOTA_DEFAULT)};

static void free_unstored(void *record) {
    Tenant *tenant = record;

    map_done(&tenant->sandboxes);
    message_free(tenant->open_offer);
}

static const Attribute tenant_attributes[] = {
    TEXT(Tenant, id),
    TEXT(Tenant, name),
    TEXT(Tenant, policies),
    TEXT(Tenant, secrets),
    TEXT(Tenant, images),
    QUOTA_KINDS(QUOTA_COLUMN) /* each ends with a comma */
    COST(Tenant, budget),
    NUMBER(Tenant, created_usec),
    FLAG(Tenant, is_implicit),

    COST(Tenant, spent),
    USAGE_KINDS(USAGE_COLUMN) /* each ends with a comma */
    NUMBER(Tenant, day),
    NUMBER(Tenant, metered_usec),
    {0},
};

const RecordType tenant_record = {
    .table = "tenants",
    .size = sizeof(Tenant),
    .key_count = 1,
    .attributes = tenant_attributes,
    .free_unstored = free_unstored,
};
