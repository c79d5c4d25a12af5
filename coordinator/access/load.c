#include "coordinator/access/load.h"

#include "coordinator/journal/alarms.h"
#include "lib/base/text.h"
#include "lib/base/throttle.h"

#define EVERYONE "*"
#define TIMES_WHAT_IS_FREE 4
#define ALARM_REPEAT_USEC (10 * USEC_PER_MINUTE)

typedef struct Load {
    uint64_t held[LOAD_KIND_COUNT], at_edges[LOAD_KIND_COUNT];
    Throttle requests;
    uint64_t refusals;
    usec_t alarmed_usec;
    char owner[];
} Load;

static const struct {
    const char *noun;
    uint64_t in_all;
} kinds[LOAD_KIND_COUNT] = {
    [LOAD_COMMANDS] = {.noun = "commands and copies", .in_all = TASKS_IN_ALL_MAX},
    [LOAD_FORWARDS] = {.noun = "forwarded connections", .in_all = TASKS_IN_ALL_MAX},
    [LOAD_FOLLOWERS] = {.noun = "clients that follow events", .in_all = FOLLOWERS_MAX},
    [LOAD_CONNECTIONS] = {.noun = "connections to the API", .in_all = CALLER_CONNECTIONS_IN_ALL_MAX},
    [LOAD_BODY_BYTES] = {.noun = "bytes of requests on their way", .in_all = BODY_BYTES_IN_ALL_MAX},
    [LOAD_UPLOADS] = {.noun = "uploads", .in_all = CALLER_CONNECTIONS_IN_ALL_MAX},
};

static Load *find_load(Fleet *fleet, const char *owner) {
    Load *load = map_get(&fleet->loads, owner);

    if (!load) {
        load = xcalloc(1, sizeof(Load) + strlen(owner) + 1);
        memcpy(load->owner, owner, strlen(owner) + 1);
        map_put(&fleet->loads, load->owner, load);
    }
    return load;
}

static Load *load_of(Fleet *fleet, const Caller *caller) {
    _cleanup_free_ char *node = caller->role == ROLE_NODE ? xasprintf("node %s", caller->name) : NULL;

    return find_load(fleet, text_or(node, caller->owner.hex));
}

static bool is_operator(const Caller *caller) {
    return caller_check(caller, MAY_OPERATE, NULL) >= 0;
}

static uint64_t find_limit(const Fleet *fleet, const Caller *caller, LoadKind kind) {
    const Tenant *tenant = caller_tenant(fleet, caller);
    const Quota quota = tenant ? tenant->quota : (Quota){0};
    const uint64_t limits[LOAD_KIND_COUNT] = {
        [LOAD_COMMANDS] = quota.of[QUOTA_COMMANDS],
        [LOAD_FORWARDS] = quota.of[QUOTA_CONNECTIONS],
        [LOAD_FOLLOWERS] = CALLER_FOLLOWERS_MAX,
        [LOAD_CONNECTIONS] = CALLER_CONNECTIONS_MAX + 2 * (quota.of[QUOTA_COMMANDS] + quota.of[QUOTA_CONNECTIONS]),
        [LOAD_BODY_BYTES] = CALLER_BODY_BYTES_MAX,
        [LOAD_UPLOADS] = 1,
    };

    /* A whole fleet may join with one token. */
    return is_operator(caller) || caller->role == ROLE_JOIN || caller->role == ROLE_EDGE ? UINT64_MAX : limits[kind];
}

/* Commands and forwarded connections come out of one supply. */
static uint64_t count_from_supply(const Load *load, LoadKind kind) {
    return kind <= LOAD_FORWARDS ? load->held[LOAD_COMMANDS] + load->held[LOAD_FORWARDS] : load->held[kind];
}

static bool is_fair(const Caller *caller, const Slice *slice) {
    uint64_t supply = kinds[slice->kind].in_all -
                      (is_operator(caller) || caller->role == ROLE_EDGE ? 0 : kinds[slice->kind].in_all / 8);
    uint64_t left = supply - MIN(supply, count_from_supply(slice->all, slice->kind));

    return slice->amount <= left && count_from_supply(slice->own, slice->kind) < TIMES_WHAT_IS_FREE * left;
}

static char *name_caller(const Fleet *fleet, const Caller *caller) {
    const Tenant *tenant = caller_tenant(fleet, caller);

    if (tenant)
        return xasprintf("tenant %s", tenant->name);
    return xasprintf("%s %s", caller->role == ROLE_NODE ? "node" : "token", caller->name);
}

/* Takes `reason`. */
static int refuse(Fleet *fleet, const Caller *caller, int code, char *reason, Error *error) {
    _cleanup_free_ char *subject = name_caller(fleet, caller), *text = reason;
    Load *load = load_of(fleet, caller);
    Clock now = fleet_now(fleet);

    load->refusals++;
    find_load(fleet, EVERYONE)->refusals++;
    if (load->alarmed_usec == 0 || now.monotonic - load->alarmed_usec > ALARM_REPEAT_USEC) {
        _cleanup_free_ char *detail = xasprintf("it %s", text);

        load->alarmed_usec = now.monotonic;
        alarm_raise(fleet, ALARM_OVER_LIMIT, subject, detail, now.realtime);
    }
    return error_set(error, code, "%s %s; try again shortly", subject, text);
}

int load_check_limit(Fleet *fleet, const Caller *caller, LoadKind kind, uint64_t amount, Error *error) {
    const Load *own = load_of(fleet, caller);
    uint64_t limit = find_limit(fleet, caller, kind);

    if (own->held[kind] + own->at_edges[kind] + amount > limit)
        return refuse(fleet, caller, -EUSERS,
                      xasprintf("is at its limit of %" PRIu64 " for %s", limit, kinds[kind].noun), error);
    return 0;
}

Slice load_count_at_edge(Fleet *fleet, const Caller *caller, LoadKind kind, uint64_t amount) {
    Load *own = load_of(fleet, caller);

    own->at_edges[kind] += amount;
    return (Slice){.own = own, .kind = kind, .amount = amount};
}

int load_take(Fleet *fleet, const Caller *caller, LoadKind kind, uint64_t amount, Slice *ret, Error *error) {
    const Slice slice = {
        .own = load_of(fleet, caller),
        .all = find_load(fleet, EVERYONE),
        .kind = kind,
        .amount = amount,
    };
    int r;

    r = load_check_limit(fleet, caller, kind, amount, error);
    if (r < 0)
        return r;

    if (!is_fair(caller, &slice))
        return refuse(fleet, caller, -EUSERS,
                      xasprintf("has its fair share of the coordinator's limit of %" PRIu64 " for %s",
                                kinds[kind].in_all, kinds[kind].noun),
                      error);

    slice.own->held[kind] += amount;
    slice.all->held[kind] += amount;
    *ret = slice;
    return 0;
}

void load_give_back(Slice *slice) {
    if (!slice->own)
        return;

    if (slice->all) {
        slice->own->held[slice->kind] -= slice->amount;
        slice->all->held[slice->kind] -= slice->amount;
    } else
        slice->own->at_edges[slice->kind] -= slice->amount;
    *slice = (Slice){0};
}

int load_count_request(Fleet *fleet, const Caller *caller, bool is_follow_up, Error *error) {
    const Tenant *tenant = caller_tenant(fleet, caller);
    uint64_t rate = tenant ? tenant->quota.of[QUOTA_REQUESTS] : VIEWER_REQUESTS_PER_SECOND;
    usec_t now = fleet_now(fleet).monotonic;
    Load *load;

    if (is_operator(caller) || caller->role == ROLE_JOIN || caller->role == ROLE_EDGE)
        return 0;

    load = load_of(fleet, caller);
    if (!throttle_is_open(&load->requests, now + (is_follow_up ? THROTTLE_BURST_USEC : 0)))
        return refuse(fleet, caller, -ETOOMANYREFS,
                      xasprintf("is over its limit of %" PRIu64 " requests a second", rate), error);

    throttle_charge(&load->requests, 1, rate, now);
    return 0;
}

uint64_t load_held(const Fleet *fleet, const char *owner, LoadKind kind) {
    const Load *load = map_get(&fleet->loads, owner);

    return load ? load->held[kind] + load->at_edges[kind] : 0;
}

uint64_t load_refusals(const Fleet *fleet, const char *owner) {
    const Load *load = map_get(&fleet->loads, text_or(owner, EVERYONE));

    return load ? load->refusals : 0;
}
