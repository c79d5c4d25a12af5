#include "coordinator/fleet/usage.h"

#include <time.h>

#define SECONDS_PER_DAY (USEC_PER_DAY / USEC_PER_SEC)

static usec_t this_second(const Fleet *fleet) {
    return fleet_now(fleet).realtime / USEC_PER_SEC * USEC_PER_SEC;
}

static void add(Tenant *tenant, UsageKind kind, uint64_t amount) {
    tenant->today.of[kind] = MIN(tenant->today.of[kind] + MIN(amount, DAILY_USAGE_MAX), DAILY_USAGE_MAX);
}

static void save_day(Fleet *fleet, const Tenant *tenant) {
    DailyUsage row = {.day = tenant->day, .tenant = tenant->id, .tenant_name = tenant->name, .usage = tenant->today};
    struct tm date;

    gmtime_r(&(time_t){(time_t)(tenant->day * SECONDS_PER_DAY)}, &date);
    row.month = 100 * (1900 + (uint64_t)date.tm_year) + (uint64_t)date.tm_mon + 1;
    if (memcmp(&row.usage, &(Usage){0}, sizeof(Usage)) != 0)
        fleet_save(fleet, RECORD_USAGE, &row);
}

/* A clock that was set back never reopens a day that is over. */
static void enter_day(Fleet *fleet, Tenant *tenant, usec_t time) {
    if (time / USEC_PER_DAY <= tenant->day)
        return;

    save_day(fleet, tenant);
    tenant->today = (Usage){0};
    tenant->day = time / USEC_PER_DAY;
}

static void run_meter(Fleet *fleet, Tenant *tenant) {
    const UsageRates rates = TAKE_VALUE(tenant->metered_rates, tenant->rates);
    usec_t now = this_second(fleet);

    for (usec_t time = tenant->metered_usec, end; rates.disk_mib > 0 && time > 0 && time < now; time = end) {
        uint64_t seconds;

        end = MIN(now, (time / USEC_PER_DAY + 1) * USEC_PER_DAY);
        seconds = (end - time) / USEC_PER_SEC;
        enter_day(fleet, tenant, time);
        add(tenant, USAGE_SANDBOX_SECONDS, seconds * rates.sandboxes);
        add(tenant, USAGE_CPU_SECONDS, seconds * rates.cpus);
        add(tenant, USAGE_MEMORY_MIB_SECONDS, seconds * rates.memory_mib);
        add(tenant, USAGE_DISK_MIB_SECONDS, seconds * rates.disk_mib);
    }

    enter_day(fleet, tenant, now);
    tenant->metered_usec = now;
    if (!TAKE_VALUE(tenant->has_unsaved_usage, true))
        vector_push(&fleet->tenants_with_unsaved_usage, tenant);
}

void usage_start(Fleet *fleet) {
    MAP_FOREACH(Tenant, tenant, &fleet->tenants) {
        tenant->metered_rates = tenant->rates;
        if (tenant->metered_usec == 0)
            run_meter(fleet, tenant);
    }
    usage_save(fleet);
}

void usage_note(Fleet *fleet, RecordKind kind, const void *record) {
    Tenant *tenant = kind == RECORD_SANDBOX ? sandbox_tenant(record) : NULL;

    if (tenant && memcmp(&tenant->rates, &tenant->metered_rates, sizeof(UsageRates)) != 0)
        run_meter(fleet, tenant);
}

void usage_add_spend(Fleet *fleet, Tenant *tenant, const Cost *cost, bool is_estimate) {
    if (!tenant || cost_equal(cost, &(Cost){0}))
        return;

    run_meter(fleet, tenant);
    add(tenant, USAGE_BROKERED_REQUESTS, cost->of[COST_REQUESTS]);
    add(tenant, USAGE_BROKERED_BYTES, cost->of[COST_BYTES]);
    add(tenant, USAGE_MONEY, cost->of[COST_MONEY]);
    add(tenant, USAGE_ESTIMATES, is_estimate && cost->of[COST_MONEY] > 0);
    COST_FOREACH(kind)
        tenant->spent.of[kind] = MIN(tenant->spent.of[kind] + cost->of[kind], COST_MAX - 1);
}

void usage_add_traffic(Fleet *fleet, Tenant *tenant, uint64_t bytes_sent, uint64_t bytes_received) {
    if (!tenant || (bytes_sent == 0 && bytes_received == 0))
        return;

    run_meter(fleet, tenant);
    add(tenant, USAGE_BYTES_SENT, bytes_sent);
    add(tenant, USAGE_BYTES_RECEIVED, bytes_received);
}

void usage_save(Fleet *fleet) {
    _cleanup_vector_ Vector tenants = TAKE_STRUCT(fleet->tenants_with_unsaved_usage);

    VECTOR_FOREACH(Tenant, tenant, &tenants) {
        tenant->has_unsaved_usage = false;
        save_day(fleet, tenant);
        fleet_save(fleet, RECORD_TENANT, tenant);
    }
}

static void catch_up(Fleet *fleet, Tenant *tenant) {
    if (tenant->sandboxes.count > 0 && tenant->metered_usec != this_second(fleet))
        run_meter(fleet, tenant);
}

void usage_catch_up(Fleet *fleet, Tenant *tenant) {
    if (tenant)
        catch_up(fleet, tenant);
    else
        MAP_FOREACH(Tenant, each, &fleet->tenants)
            catch_up(fleet, each);
    usage_save(fleet);
}
