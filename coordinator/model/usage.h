/* What a tenant used on one day. It outlasts the tenant, and is never loaded. */
#pragma once

#include "coordinator/model/attribute.h"

/* USAGE(kind, column) */
#define USAGE_KINDS(USAGE)                                \
    USAGE(USAGE_SANDBOX_SECONDS, "sandbox_seconds")       \
    USAGE(USAGE_CPU_SECONDS, "cpu_seconds")               \
    USAGE(USAGE_MEMORY_MIB_SECONDS, "memory_mib_seconds") \
    USAGE(USAGE_DISK_MIB_SECONDS, "disk_mib_seconds")     \
    USAGE(USAGE_BYTES_SENT, "bytes_sent")                 \
    USAGE(USAGE_BYTES_RECEIVED, "bytes_received")         \
    USAGE(USAGE_BROKERED_REQUESTS, "brokered_requests")   \
    USAGE(USAGE_BROKERED_BYTES, "brokered_bytes")         \
    USAGE(USAGE_MONEY, "money")                           \
    USAGE(USAGE_ESTIMATES, "estimates") /* how often some of that money was not what a provider reported */

#define USAGE_ENUMERATOR(kind, column) kind,

typedef enum UsageKind {
    USAGE_KINDS(USAGE_ENUMERATOR) /* each ends with a comma */
    USAGE_KIND_COUNT,
} UsageKind;

/* No day has more of anything, so that twenty years of them can be added up. */
#define DAILY_USAGE_MAX (UINT64_C(1) << 50)

typedef struct Usage {
    uint64_t of[USAGE_KIND_COUNT];
} Usage;

typedef struct DailyUsage {
    uint64_t day; /* since 1970, in UTC */
    char *tenant; /* its id */
    char *tenant_name;
    uint64_t month; /* as 202612 */
    Usage usage;
} DailyUsage;

extern const RecordType daily_usage_record;
