#include "coordinator/secrets/grants.h"

#include "lib/base/text.h"

static bool may_attach(const Secret *secret, const Caller *caller) {
    if (caller->role == ROLE_ADMIN)
        return true;
    if (isempty(secret->attachers))
        return caller->role == ROLE_OPERATOR;
    return list_contains(secret->attachers, caller->id.hex);
}

bool secret_is_visible(const Secret *secret, const Caller *caller) {
    return caller->role != ROLE_RUNNER || may_attach(secret, caller);
}

int secret_find(const Fleet *fleet, const Caller *caller, const char *name, Secret **ret, Error *error) {
    Secret *secret = map_get(&fleet->secrets, name);

    if (!secret || !secret_is_visible(secret, caller))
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

        if (!may_attach(secret, caller))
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
