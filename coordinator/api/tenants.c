/* Tenants. */
#include "coordinator/access/tenants.h"
#include "coordinator/access/load.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/lists.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/fleet/tenancy.h"
#include "coordinator/secrets/grants.h"
#include "lib/base/text.h"

static json_t *describe_quota(const Quota *quota, QuotaKind end) {
    json_t *object = json_object();

    for (QuotaKind kind = 0; kind < end; kind++)
        json_object_set_new(object, quota_names[kind], json_count(quota->of[kind]));
    return object;
}

static json_t *describe_list(const char *list) {
    _cleanup_strings_ Vector names = list_split(list);

    strings_sort(&names);
    return json_texts(&names);
}

static json_t *list_secrets(const Fleet *fleet, const Tenant *tenant) {
    _cleanup_vector_ Vector names = {0};

    MAP_FOREACH(const Secret, secret, &fleet->secrets)
        if (secret_is_given_to(secret, tenant))
            vector_push(&names, secret->name);
    strings_sort(&names);
    return json_texts(&names);
}

static json_t *describe_tenant(const Request *request, const void *record) {
    const Fleet *fleet = request->api->fleet;
    const Tenant *tenant = record;
    Quota used = tenant->used;

    if (!caller_sees(&request->caller, tenant->id))
        return NULL;

    used.of[QUOTA_COMMANDS] = load_held(fleet, tenant->id, LOAD_COMMANDS);
    used.of[QUOTA_CONNECTIONS] = load_held(fleet, tenant->id, LOAD_FORWARDS);
    return JSON_OBJECT(
        {"name", json_text(tenant->name)}, {"id", json_text(tenant->id)}, {"tokens", json_count(tenant->token_count)},
        {"policies", describe_list(tenant->policies)}, {"secrets", list_secrets(fleet, tenant)},
        {"images", describe_list(tenant->images)}, {"quota", describe_quota(&tenant->quota, QUOTA_KIND_COUNT)},
        {"used", describe_quota(&used, QUOTA_REQUESTS)}, {"running", json_count(tenant->rates.sandboxes)},
        {"refusals", json_count(load_refusals(fleet, tenant->id))}, {"budget", cost_describe(&tenant->budget)},
        {"spent", cost_describe(&tenant->spent)}, {"created", json_time(tenant->created_usec)});
}

static int list_tenants(Request *request) {
    return request_reply_list(request, "tenants", &request->api->fleet->tenants_by_name, describe_tenant);
}

static int show_tenant(Request *request) {
    Tenant *tenant;
    int r;

    r = tenant_find(request->api->fleet, &request->caller, request->parameter, &tenant, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_tenant(request, tenant));
}

typedef struct TenantBody {
    TenantChange change;
    json_t *quota, *budget;
} TenantBody;

static void tenant_body_done(TenantBody *body) {
    GivenChange *lists[] = {&body->change.policies, &body->change.secrets, &body->change.images};

    ARRAY_FOREACH(list, lists, ELEMENTSOF(lists)) {
        vector_done(&(*list)->added);
        vector_done(&(*list)->removed);
    }
}

#define NAMES_FIELD(key, member) \
    { (key), FIELD_LIST, offsetof(TenantBody, change.member), .max = NAME_LENGTH_MAX }
#define QUOTA_FIELD(kind, key, initial, least) \
    {(key), FIELD_COUNT, offsetof(Quota, of[kind]), .min = (least), .max = QUOTA_MAX},

static const Field body_fields[] = {
    {"quota", FIELD_OBJECT, offsetof(TenantBody, quota)},
    {"budget", FIELD_OBJECT, offsetof(TenantBody, budget)},
    NAMES_FIELD("add_policies", policies.added),
    NAMES_FIELD("remove_policies", policies.removed),
    NAMES_FIELD("add_secrets", secrets.added),
    NAMES_FIELD("remove_secrets", secrets.removed),
    NAMES_FIELD("add_images", images.added),
    NAMES_FIELD("remove_images", images.removed),
    {0},
};

static const Field quota_fields[] = {
    QUOTA_KINDS(QUOTA_FIELD) /* each ends with a comma */
    {0},
};

static int read_change(Request *request, TenantBody *body) {
    const Tenant *old = map_get(&request->api->fleet->tenants_by_name, request->parameter);
    int r;

    r = request_read_body(request, body_fields, body);
    if (r < 0)
        return r;

    body->change.quota = old ? old->quota : quota_defaults;
    body->change.budget = old ? old->budget : NO_BUDGET;
    if (body->quota && schema_read(&(Document){.name = "the quota", .root = body->quota}, quota_fields,
                                   &body->change.quota, &request->error) < 0)
        return -EINVAL;
    return budget_read("the budget", body->budget, &body->change.budget, &request->error);
}

static int set_tenant(Request *request) {
    _cleanup_(tenant_body_done) TenantBody body = {0};
    Tenant *tenant;
    int r;

    r = request_check_name(request);
    if (r < 0)
        return r;

    r = read_change(request, &body);
    if (r < 0)
        return r;

    r = tenant_set(request->api->fleet, &request->caller, request->parameter, &body.change, &tenant, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, r > 0 ? 201 : 200, describe_tenant(request, tenant));
}

static int remove_tenant(Request *request) {
    Tenant *tenant;
    int r;

    r = tenant_find(request->api->fleet, &request->caller, request->parameter, &tenant, &request->error);
    if (r < 0)
        return r;

    r = tenant_remove(request->api->fleet, &request->caller, tenant, &request->error);
    if (r < 0)
        return r;

    return request_reply_removed(request);
}

const Route tenant_routes[] = {
    {"GET", "/v1/tenants", MAY_READ_OWN, list_tenants, QUERY(PAGING), .is_bulk = true},
    {"GET", "/v1/tenants/*", MAY_READ_OWN, show_tenant},
    {"PUT", "/v1/tenants/*", MAY_ADMINISTER, set_tenant},
    {"DELETE", "/v1/tenants/*", MAY_ADMINISTER, remove_tenant},
    {0},
};
