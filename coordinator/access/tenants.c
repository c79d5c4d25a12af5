#include "coordinator/access/tenants.h"

#include "lib/base/text.h"

int tenant_find(const Fleet *fleet, const Caller *caller, const char *name, Tenant **ret, Error *error) {
    Tenant *tenant = map_get(&fleet->tenants_by_name, name);

    if (!tenant || !caller_sees(caller, tenant->id))
        return error_set(error, -ENOENT, "there is no tenant %.80s; see `refit tenant list`", name);

    *ret = tenant;
    return 0;
}

static bool is_abandoned(const Tenant *tenant) {
    return tenant->is_implicit && tenant->token_count + tenant->image_count + tenant->sandboxes.count == 0 &&
           !tenant->has_unsaved_usage;
}

static void drop_abandoned(Fleet *fleet) {
    _cleanup_vector_ Vector tenants = map_values(&fleet->tenants);

    VECTOR_FOREACH(Tenant, tenant, &tenants)
        if (is_abandoned(tenant))
            fleet_delete(fleet, RECORD_TENANT, tenant);
}

int tenant_add(Fleet *fleet, const char *name, Tenant **ret, Error *error) {
    Tenant *tenant;

    if (fleet->tenants.count >= TENANTS_MAX)
        drop_abandoned(fleet);
    if (fleet->tenants.count >= TENANTS_MAX)
        return error_set(error, -EBUSY, "there are %d tenants, which is the limit", TENANTS_MAX);

    tenant = record_new(RECORD_TENANT);
    string_replace(&tenant->id, id_random().hex);
    string_replace(&tenant->name, name);
    string_replace(&tenant->policies, DEFAULT_POLICY);
    string_replace(&tenant->images, DEFAULT_IMAGE);
    tenant->quota = quota_defaults;
    tenant->budget = NO_BUDGET;
    tenant->created_usec = fleet_now(fleet).realtime;
    tenant->is_implicit = true;
    fleet_add(fleet, RECORD_TENANT, tenant);

    *ret = tenant;
    return 0;
}

int tenant_add_implicit(Fleet *fleet, const char *name, Tenant **ret, Error *error) {
    Tenant *namesake = map_get(&fleet->tenants_by_name, name);

    if (namesake && !is_abandoned(namesake))
        return error_set(error, -EEXIST,
                         "there is a tenant named %s already; give --tenant %s for a token of that tenant, or choose "
                         "another name",
                         name, name);
    if (namesake)
        fleet_delete(fleet, RECORD_TENANT, namesake);
    return tenant_add(fleet, name, ret, error);
}

char **tenant_given(Tenant *tenant, RecordKind kind) {
    if (kind == RECORD_POLICY)
        return &tenant->policies;
    return kind == RECORD_SECRET ? &tenant->secrets : &tenant->images;
}

void tenants_forget(Fleet *fleet, RecordKind kind, const char *name) {
    if ((kind == RECORD_POLICY && streq(name, DEFAULT_POLICY)) || (kind == RECORD_IMAGE && streq(name, DEFAULT_IMAGE)))
        return;

    MAP_FOREACH(Tenant, tenant, &fleet->tenants)
        if (list_remove(tenant_given(tenant, kind), name))
            fleet_save(fleet, RECORD_TENANT, tenant);
}
