#include "lib/client/full-name.h"

#include "lib/base/text.h"

char *full_name_make(const char *tenant, const char *name) {
    return isempty(tenant) ? xstrdup(name) : xasprintf("%s@%s", tenant, name);
}

bool full_name_is_valid(const char *full_name) {
    _cleanup_free_ char *tenant = full_name_tenant(full_name);

    return name_is_valid(full_name_last_part(full_name)) && (!strchr(full_name, '@') || name_is_valid(tenant));
}

const char *full_name_last_part(const char *full_name) {
    const char *at = strchr(full_name, '@');

    return at ? at + 1 : full_name;
}

char *full_name_tenant(const char *full_name) {
    return xstrndup(full_name, strchr(full_name, '@') ? strcspn(full_name, "@") : 0);
}
