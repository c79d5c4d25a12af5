#include "coordinator/fleet/policies.h"

#include "coordinator/access/tenants.h"
#include "lib/base/text.h"

bool policy_is_visible(const Fleet *fleet, const Caller *caller, const char *name) {
    const Tenant *tenant = caller_tenant(fleet, caller);

    return map_get(&fleet->policies, name) && (!tenant || list_contains(tenant->policies, name));
}

int policy_find(const Fleet *fleet, const Caller *caller, const char *name, StoredPolicy **ret, Error *error) {
    if (!policy_is_visible(fleet, caller, name))
        return error_set(error, -ENOENT, "there is no policy %.80s; see `refit policy list`", name);

    *ret = map_get(&fleet->policies, name);
    return 0;
}

/* A gateway is given the normal form, so that is what must be within the limits. */
static int format_policy(const Policy *policy, char **ret, Error *error) {
    _cleanup_json_ json_t *normal = policy_describe(policy);
    _cleanup_free_ char *text = json_format(normal, false);
    _cleanup_(policy_done) Policy again = {0};
    int r;

    r = policy_parse(text, &again, error);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(text);
    return 0;
}

static void store_policy(Fleet *fleet, const Caller *caller, const char *name, const char *text) {
    StoredPolicy *old = map_get(&fleet->policies, name), *policy = record_new(RECORD_POLICY);

    string_replace(&policy->name, name);
    string_replace(&policy->text, text);
    string_replace(&policy->digest, digest_of(text, strlen(text)).hex);
    string_replace(&policy->author, caller->name);
    policy->applied_usec = fleet_now(fleet).realtime;
    fleet_add(fleet, RECORD_POLICY, policy);
    record_free(RECORD_POLICY, old);
    fleet_refresh_profiles(fleet);
}

int policy_apply(Fleet *fleet, const Caller *caller, const Policy *policy, Error *error) {
    const StoredPolicy *old = map_get(&fleet->policies, policy->name);
    _cleanup_free_ char *text = NULL;
    bool is_new = !old;
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    r = format_policy(policy, &text, error);
    if (r < 0)
        return r;

    if (is_new && fleet->policies.count >= POLICIES_MAX)
        return error_set(error, -EBUSY, "there are %d policies, which is the limit", POLICIES_MAX);

    if (is_new || !streq(old->text, text))
        store_policy(fleet, caller, policy->name, text);
    caller_audit(fleet, caller, policy->name);
    return is_new;
}

int policy_remove(Fleet *fleet, const Caller *caller, StoredPolicy *policy, Error *error) {
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    MAP_FOREACH(const Sandbox, sandbox, &fleet->sandboxes)
        if (streq(sandbox->settings.profile->policy, policy->name))
            return error_set(error, -EBUSY, "sandbox %s still uses policy %s", sandbox->name, policy->name);

    caller_audit(fleet, caller, policy->name);
    tenants_forget(fleet, RECORD_POLICY, policy->name);
    fleet_delete(fleet, RECORD_POLICY, policy);
    return 0;
}
