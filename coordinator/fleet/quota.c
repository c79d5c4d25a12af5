#include "coordinator/fleet/quota.h"

#include "lib/base/text.h"

#define SANDBOXES_LOOKED_AT_MAX 1000
#define TIMES_WHAT_IS_FREE 4

static const char *const nouns[] = {
    [QUOTA_SANDBOXES] = "sandboxes",
    [QUOTA_CPUS] = "CPUs",
    [QUOTA_MEMORY_MIB] = "memory",
    [QUOTA_DISK_MIB] = "disk",
};

static bool expects_room(const Tenant *tenant, QuotaKind kind) {
    bool stop_helps = kind == QUOTA_CPUS || kind == QUOTA_MEMORY_MIB;

    for (size_t i = 0; i < MIN(tenant->sandboxes.count, SANDBOXES_LOOKED_AT_MAX); i++) {
        const Sandbox *sandbox = tenant->sandboxes.entries[i].value;

        if (sandbox->settings.expires_usec > 0 || sandbox->order.goal == SANDBOX_SPEC__GOAL__REMOVED ||
            (stop_helps && sandbox_state(sandbox) == SANDBOX_REPORT__STATE__STOPPING))
            return true;
    }
    return false;
}

static char *format_amount(QuotaKind kind, uint64_t amount) {
    if (kind == QUOTA_MEMORY_MIB || kind == QUOTA_DISK_MIB)
        return xstrdup(FORMAT_SIZE(amount * MIB));
    return xasprintf("%" PRIu64, amount);
}

static int refuse(const Tenant *tenant, QuotaKind kind, uint64_t wanted, Error *error) {
    _cleanup_free_ char *quota = format_amount(kind, tenant->quota.of[kind]),
                        *used = format_amount(kind, tenant->used.of[kind]), *more = format_amount(kind, wanted);
    bool could_fit = wanted <= tenant->quota.of[kind];

    return error_set(error, could_fit && expects_room(tenant, kind) ? -EDQUOT : -EBUSY,
                     "the quota of tenant %s for %s is %s, of which it uses %s, and this needs %s more; %s, or have "
                     "the quota raised",
                     tenant->name, nouns[kind], quota, used, more, could_fit ? "remove a sandbox" : "ask for less");
}

/* Of the nodes in service. It counts no further than `enough`. */
static uint64_t count_free(const Fleet *fleet, QuotaKind kind, uint64_t enough) {
    uint64_t sum = 0;

    for (size_t i = 0; i < fleet->nodes.count && sum < enough; i++) {
        const Node *node = fleet->nodes.entries[i].value;
        uint64_t disk_mib = node_disk_mib(node) > 0 ? node_disk_mib(node) : QUOTA_MAX;
        const Quota offered = {
            .of[QUOTA_CPUS] = node->cpus, .of[QUOTA_MEMORY_MIB] = node->memory_mib, .of[QUOTA_DISK_MIB] = disk_mib};
        const Quota used = {.of[QUOTA_CPUS] = node->cpus_used,
                            .of[QUOTA_MEMORY_MIB] = node->memory_mib_used,
                            .of[QUOTA_DISK_MIB] = node->disk_mib_used};

        if (node->service == NODE_IN_SERVICE)
            sum += offered.of[kind] - MIN(offered.of[kind], used.of[kind]);
    }
    return sum;
}

/* The default quota may be more than a small fleet has. Where nothing fits at all, placement says so. */
static bool crowds_others_out(const Fleet *fleet, const Tenant *tenant, QuotaKind kind, uint64_t wanted) {
    uint64_t enough = wanted + howmany(tenant->used.of[kind] + wanted, TIMES_WHAT_IS_FREE), left;

    if (fleet->tenants.count == 1 || kind == QUOTA_SANDBOXES || tenant->quota.of[kind] != quota_defaults.of[kind])
        return false;

    left = count_free(fleet, kind, enough);
    return wanted <= left && left < enough;
}

static int check(const Fleet *fleet, const Tenant *tenant, const Quota *wanted, Error *error) {
    for (QuotaKind kind = 0; tenant && kind <= QUOTA_DISK_MIB; kind++) {
        if (wanted->of[kind] == 0)
            continue;
        if (tenant->used.of[kind] + wanted->of[kind] > tenant->quota.of[kind])
            return refuse(tenant, kind, wanted->of[kind], error);
        if (crowds_others_out(fleet, tenant, kind, wanted->of[kind]))
            return error_set(error, expects_room(tenant, kind) ? -EDQUOT : -EBUSY,
                             "this would give tenant %s more than its fair share of the fleet's %s; ask for less, or "
                             "have its quota set",
                             tenant->name, nouns[kind]);
    }
    return 0;
}

int quota_check_new_sandbox(const Fleet *fleet, const Tenant *tenant, const MachineSettings *machine, Error *error) {
    const Quota wanted = {
        .of[QUOTA_SANDBOXES] = 1,
        .of[QUOTA_CPUS] = machine->cpus,
        .of[QUOTA_MEMORY_MIB] = machine->memory_mib,
        .of[QUOTA_DISK_MIB] = machine->disk_mib,
    };

    return check(fleet, tenant, &wanted, error);
}

int quota_check_start(const Fleet *fleet, const Tenant *tenant, const MachineSettings *machine, Error *error) {
    return check(fleet, tenant, &(Quota){.of[QUOTA_CPUS] = machine->cpus, .of[QUOTA_MEMORY_MIB] = machine->memory_mib},
                 error);
}
