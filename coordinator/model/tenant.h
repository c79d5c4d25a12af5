/* A customer of the fleet. It owns sandboxes and images, and acts through runners' tokens. */
#pragma once

#include "coordinator/model/usage.h"
#include "lib/base/map.h"
#include "lib/secret/cost.h"

/* QUOTA(kind, key, default, least) */
#define QUOTA_KINDS(QUOTA)                              \
    QUOTA(QUOTA_SANDBOXES, "sandboxes", 100, 0)         \
    QUOTA(QUOTA_CPUS, "cpus", 200, 0)                   \
    QUOTA(QUOTA_MEMORY_MIB, "memory_mib", 200 * KIB, 0) \
    QUOTA(QUOTA_DISK_MIB, "disk_mib", 500 * KIB, 0)     \
    QUOTA(QUOTA_IMAGES_MIB, "images_mib", 20 * KIB, 0)  \
    QUOTA(QUOTA_COMMANDS, "commands", 128, 0)           \
    QUOTA(QUOTA_CONNECTIONS, "connections", 128, 0)     \
    QUOTA(QUOTA_REQUESTS, "requests_per_second", 200, 1)

#define QUOTA_ENUMERATOR(kind, ...) kind,

typedef enum QuotaKind {
    QUOTA_KINDS(QUOTA_ENUMERATOR) /* each ends with a comma */
    QUOTA_KIND_COUNT,
} QuotaKind;

#define QUOTA_MAX (UINT64_C(1) << 40)

typedef struct Quota {
    uint64_t of[QUOTA_KIND_COUNT];
} Quota;

/* What a tenant's usage grows by in each second. */
typedef struct UsageRates {
    uint64_t sandboxes, cpus, memory_mib; /* of those that run */
    uint64_t disk_mib;                    /* of all */
} UsageRates;

typedef struct Tenant {
    char *id; /* what it owns goes by this, so that a later tenant of its name inherits nothing */
    char *name;
    char *policies, *secrets, *images; /* that it was given, in order, with commas between */
    Quota quota;
    Cost budget;
    usec_t created_usec;
    bool is_implicit; /* it was made for a token, and has never been set */

    /* Only fleet/usage.c writes these. */
    Cost spent;
    Usage today;
    uint64_t day;        /* that `today` is of */
    usec_t metered_usec; /* up to when it counts */

    /* The rest is not stored. */
    UsageRates metered_rates;
    bool has_unsaved_usage;

    /* model/indexes.c and totals.c keep these. */
    Map sandboxes; /* by the last part of their names */
    Quota used;    /* up to QUOTA_IMAGES_MIB */
    UsageRates rates;
    uint64_t image_count, token_count;

    /* fleet/spend.c keeps these. */
    Cost claimed;      /* by its sandboxes, and not spent yet */
    Claim *open_offer; /* what a sandbox is told that has claimed nothing; NULL if it has no budget */
} Tenant;

extern const char *const quota_names[QUOTA_KIND_COUNT + 1];
extern const Quota quota_defaults;

extern const RecordType tenant_record;

/* Takes NULL, and then gives NULL. */
static inline const char *tenant_name(const Tenant *tenant) {
    return tenant ? tenant->name : NULL;
}
