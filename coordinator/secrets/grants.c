#include "coordinator/secrets/grants.h"

#include "lib/base/text.h"

bool secret_is_given_to(const Secret *secret, const Tenant *tenant) {
    return list_contains(tenant->secrets, secret->name) || list_contains(secret->attachers, tenant->id);
}

static bool may_attach(const Fleet *fleet, const Secret *secret, const Caller *caller) {
    if (caller->role == ROLE_RUNNER)
        return secret_is_given_to(secret, caller_tenant(fleet, caller));
    if (caller->role == ROLE_ADMIN)
        return true;
    return caller->role == ROLE_OPERATOR &&
           (isempty(secret->attachers) || list_contains(secret->attachers, caller->owner.hex));
}

void secret_drop_attacher(Fleet *fleet, Secret *secret, const Tenant *tenant) {
    if (!list_remove(&secret->attachers, tenant->id))
        return;

    /* An empty list would open it to every operator. */
    if (isempty(secret->attachers))
        string_replace(&secret->attachers, "nobody");
    fleet_save(fleet, RECORD_SECRET, secret);
}

bool secret_is_visible(const Fleet *fleet, const Secret *secret, const Caller *caller) {
    return caller->role != ROLE_RUNNER || may_attach(fleet, secret, caller);
}

int secret_find(const Fleet *fleet, const Caller *caller, const char *name, Secret **ret, Error *error) {
    Secret *secret = map_get(&fleet->secrets, name);

    if (!secret || !secret_is_visible(fleet, secret, caller))
        return error_set(error, -ENOENT, "there is no secret %.80s that this token may use; see `refit secret list`",
                         name);

    *ret = secret;
    return 0;
}

static int check_together(const Fleet *fleet, const Vector *names, Error *error) {
    if (names->count > SANDBOX_SECRETS_MAX)
        return error_set(error, -EINVAL, "a sandbox may have at most %d secrets", SANDBOX_SECRETS_MAX);

    for (size_t i = 0; i < names->count; i++)
        for (size_t j = 0; j < i; j++) {
            const Secret *one = map_get(&fleet->secrets, names->items[j]),
                         *other = map_get(&fleet->secrets, names->items[i]);

            if (streq(one->parsed.variable, other->parsed.variable))
                return error_set(error, -EINVAL, "secrets %s and %s would both set %s", one->name, other->name,
                                 one->parsed.variable);
        }
    return 0;
}

int grants_change(const Fleet *fleet, const Caller *caller, const char *old, const Vector *added, const Vector *removed,
                  char **ret, Error *error) {
    _cleanup_strings_ Vector had = list_split(old), names = {0};
    Secret *secret;
    int r;

    VECTOR_FOREACH(const char, name, &had)
        if (!strings_contain(removed, name))
            strings_add(&names, name);
    VECTOR_FOREACH(const char, name, removed)
        if (!strings_contain(&had, name) && secret_find(fleet, caller, name, &secret, error) < 0)
            return -ENOENT;

    VECTOR_FOREACH(const char, name, added) {
        if (strings_contain(&names, name))
            continue;

        r = secret_find(fleet, caller, name, &secret, error);
        if (r < 0)
            return r;

        if (!may_attach(fleet, secret, caller))
            return error_set(error, -EACCES, "this token is not among those that may attach secret %s", name);
        strings_add(&names, name);
    }

    strings_sort(&names);
    r = check_together(fleet, &names, error);
    if (r < 0)
        return r;

    *ret = strings_join(&names, ",");
    return 0;
}
