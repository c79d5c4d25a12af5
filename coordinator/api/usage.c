/* What tenants have used, by period. */
#include <math.h>

#include "coordinator/api/arguments.h"
#include "coordinator/api/lists.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/fleet/usage.h"
#include "coordinator/store/queries.h"
#include "lib/base/text.h"

#define PAGE_DEFAULT 1000
#define PAGE_MAX 10000
#define SECONDS_PER_HOUR 3600

typedef struct Reading {
    Request *request;
    UsageQuery query;
} Reading;

/* To six places, at which the least memory for one second still counts. */
static json_t *describe_hours(uint64_t seconds, uint64_t unit) {
    return json_real(round((double)seconds / SECONDS_PER_HOUR / (double)unit * 1e6) / 1e6);
}

static json_t *describe_day(uint64_t day, int length) {
    return json_sprintf("%.*s", length, FORMAT_TIME(day * USEC_PER_DAY));
}

static json_t *describe_row(const DailyUsage *row, UsageGrouping grouping) {
    const uint64_t *of = row->usage.of;
    int period_length = (int)strlen(grouping == USAGE_BY_DAY ? "2026-12-31" : "2026-12");

    return JSON_OBJECT(
        {"period", grouping == USAGE_IN_TOTAL ? json_null() : describe_day(row->day, period_length)},
        {"tenant", json_text(row->tenant_name)}, {"tenant_id", json_text(row->tenant)},
        {"sandbox_hours", describe_hours(of[USAGE_SANDBOX_SECONDS], 1)},
        {"cpu_hours", describe_hours(of[USAGE_CPU_SECONDS], 1)},
        {"memory_gib_hours", describe_hours(of[USAGE_MEMORY_MIB_SECONDS], KIB)},
        {"disk_gib_hours", describe_hours(of[USAGE_DISK_MIB_SECONDS], KIB)},
        {"bytes_sent", json_count(of[USAGE_BYTES_SENT])}, {"bytes_received", json_count(of[USAGE_BYTES_RECEIVED])},
        {"brokered_requests", json_count(of[USAGE_BROKERED_REQUESTS])},
        {"brokered_bytes", json_count(of[USAGE_BROKERED_BYTES])}, {"money", json_billionths(of[USAGE_MONEY])},
        {"money_estimated", json_boolean(of[USAGE_ESTIMATES] > 0)});
}

/* One more row than the page's was asked for, which shows whether there is a next. */
static void send_rows(const Vector *rows, const Error *error, void *userdata) {
    _cleanup_free_ Reading *reading = userdata;
    const UsageQuery *query = &reading->query;
    int day_length = (int)strlen("2026-12-31");
    json_t *list, *next;

    if (!rows) {
        request_fail(reading->request, error_set(&reading->request->error, -EIO, "%s", error->message));
        return;
    }

    list = json_array();
    for (size_t i = 0; i < MIN(rows->count, query->limit - 1); i++)
        json_array_append_new(list, describe_row(rows->items[i], query->grouping));

    next = rows->count == query->limit ? json_sprintf("%" PRIu64, query->offset + query->limit - 1) : json_null();
    request_reply(reading->request, 200,
                  JSON_OBJECT({"usage", list}, {"from", describe_day(query->first_day, day_length)},
                              {"to", describe_day(query->last_day, day_length)}, {"next", next}));
}

static int read_day(Request *request, const char *name, uint64_t *day) {
    const char *text = http_query(request->http, name);
    usec_t time;

    if (!text)
        return 0;
    if (strchr(text, 'T') || parse_time(text, &time) < 0)
        return error_set(&request->error, -EINVAL, "\"%s\" must be a date such as 2026-08-01; usage is kept by the day",
                         name);

    *day = time / USEC_PER_DAY;
    return 0;
}

static int read_query(Request *request, UsageQuery *query) {
    int grouping = request_query_choice(request, "by", QUERY("total", "month", "day"));
    usec_t now = now_realtime(), month_start;
    _cleanup_free_ char *first = xasprintf("%.7s-01", FORMAT_TIME(now));

    parse_time(first, &month_start);
    *query = (UsageQuery){
        .first_day = month_start / USEC_PER_DAY,
        .last_day = now / USEC_PER_DAY,
        .grouping = (UsageGrouping)grouping,
        .limit = PAGE_DEFAULT,
    };
    if (grouping < 0 || read_day(request, "from", &query->first_day) < 0 ||
        read_day(request, "to", &query->last_day) < 0 ||
        request_query_count(request, "limit", 1, PAGE_MAX, &query->limit) < 0 ||
        request_query_count(request, "cursor", 0, UINT32_MAX, &query->offset) < 0)
        return -EINVAL;
    if (query->first_day > query->last_day)
        return error_set(&request->error, -EINVAL,
                         "the period must not end before it starts, which by default is on %s", first);

    query->limit++;
    return 0;
}

static int list_usage(Request *request) {
    Fleet *fleet = request->api->fleet;
    const char *name = http_query(request->http, "tenant");
    Tenant *own = caller_tenant(fleet, &request->caller);
    Reading reading = {.request = request};
    int r;

    r = read_query(request, &reading.query);
    if (r < 0)
        return r;

    if (own && name && !streq(name, own->name))
        return error_set(&request->error, -ENOENT, "there is no tenant %.80s; see `refit tenant list`", name);

    if (name && !name_is_valid(name))
        return error_set(&request->error, -EINVAL, "a tenant's name must be " NAME_RULE);

    /* A runner goes by its tenant's id, and so sees nothing of an earlier one of that name. */
    reading.query.tenant_id = own ? own->id : NULL;
    reading.query.tenant_name = own ? NULL : name;
    usage_catch_up(fleet, own);
    store_read_usage(request->api->store, &reading.query, send_rows, xmemdup(&reading, sizeof(reading)));
    return 0;
}

const Route usage_routes[] = {
    {"GET", "/v1/usage", MAY_READ_OWN, list_usage, QUERY(PAGING, "tenant", "from", "to", "by"), .is_bulk = true},
    {0},
};
