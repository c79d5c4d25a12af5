#include "coordinator/fleet/tenancy.h"

#include "coordinator/access/tenants.h"
#include "coordinator/fleet/settings.h"
#include "coordinator/fleet/spend.h"
#include "coordinator/fleet/usage.h"
#include "coordinator/secrets/grants.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"

/* The default policy and image may be given before they exist. */
static int check_names(const Map *records, const char *noun, const char *fallback, const GivenChange *change,
                       Error *error) {
    const Vector *lists[] = {&change->added, &change->removed};

    ARRAY_FOREACH(list, lists, ELEMENTSOF(lists))
        VECTOR_FOREACH(const char, name, *list)
            if (!name_is_valid(name) || (!map_get(records, name) && !streq(name, fallback)))
                return error_set(error, -ENOENT, "there is no %s %.80s; see `refit %s list`", noun, name, noun);

    VECTOR_FOREACH(const char, name, &change->added)
        if (strings_contain(&change->removed, name))
            return error_set(error, -EINVAL, "%s %s is both given and taken away", noun, name);
    return 0;
}

static int check_change(const Fleet *fleet, const Caller *caller, const TenantChange *change, Error *error) {
    int r;

    r = caller_check(caller, MAY_ADMINISTER, error);
    if (r < 0)
        return r;

    r = check_names(&fleet->policies, "policy", DEFAULT_POLICY, &change->policies, error);
    if (r < 0)
        return r;

    r = check_names(&fleet->secrets, "secret", "", &change->secrets, error);
    if (r < 0)
        return r;

    return check_names(&fleet->images, "image", DEFAULT_IMAGE, &change->images, error);
}

static void change_list(char **list, const GivenChange *change) {
    VECTOR_FOREACH(const char, name, &change->added)
        list_add(list, name);
    VECTOR_FOREACH(const char, name, &change->removed)
        list_remove(list, name);
}

static void take_from_sandbox(Fleet *fleet, Sandbox *sandbox, const TenantChange *change) {
    Profile profile = *sandbox->settings.profile;
    _cleanup_free_ char *secrets = xstrdup(profile.secrets);
    bool has_changed = strings_contain(&change->policies.removed, profile.policy);

    if (has_changed)
        profile.policy = "";
    VECTOR_FOREACH(const char, name, &change->secrets.removed)
        has_changed |= list_remove(&secrets, name);
    if (!has_changed)
        return;

    profile.secrets = secrets;
    sandbox_set_profile(fleet, sandbox, &profile);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}

int tenant_set(Fleet *fleet, const Caller *caller, const char *name, const TenantChange *change, Tenant **ret,
               Error *error) {
    Tenant *tenant = map_get(&fleet->tenants_by_name, name);
    bool is_new = !tenant;
    int r;

    r = check_change(fleet, caller, change, error);
    if (r < 0)
        return r;

    if (is_new) {
        r = tenant_add(fleet, name, &tenant, error);
        if (r < 0)
            return r;
    }

    tenant->quota = change->quota;
    tenant_set_budget(fleet, tenant, &change->budget);
    tenant->is_implicit = false;

    change_list(&tenant->policies, &change->policies);
    change_list(&tenant->secrets, &change->secrets);
    change_list(&tenant->images, &change->images);
    VECTOR_FOREACH(const char, secret, &change->secrets.removed)
        secret_drop_attacher(fleet, map_get(&fleet->secrets, secret), tenant);
    if (change->policies.removed.count + change->secrets.removed.count > 0)
        MAP_FOREACH(Sandbox, sandbox, &tenant->sandboxes)
            take_from_sandbox(fleet, sandbox, change);

    fleet_save(fleet, RECORD_TENANT, tenant);
    caller_audit(fleet, caller, name);
    *ret = tenant;
    return is_new;
}

static void remove_belongings(Fleet *fleet, const Tenant *tenant) {
    _cleanup_vector_ Vector tokens = map_values(&fleet->tokens), images = map_values(&fleet->images);
    _cleanup_free_ char *prefix = full_name_make(tenant->name, "");

    VECTOR_FOREACH(Token, token, &tokens)
        if (streq(token->tenant, tenant->id))
            fleet_delete(fleet, RECORD_TOKEN, token);
    VECTOR_FOREACH(Image, image, &images)
        if (startswith(image->name, prefix))
            fleet_delete(fleet, RECORD_IMAGE, image);
}

int tenant_remove(Fleet *fleet, const Caller *caller, Tenant *tenant, Error *error) {
    int r;

    r = caller_check(caller, MAY_ADMINISTER, error);
    if (r < 0)
        return r;

    if (tenant->sandboxes.count > 0)
        return error_set(error, -EBUSY, "tenant %s still has %zu %s; see `refit sandbox list --tenant %s`",
                         tenant->name, tenant->sandboxes.count, plural(tenant->sandboxes.count, "sandbox", "sandboxes"),
                         tenant->name);

    usage_save(fleet);
    remove_belongings(fleet, tenant);
    caller_audit(fleet, caller, tenant->name);
    fleet_delete(fleet, RECORD_TENANT, tenant);
    return 0;
}
