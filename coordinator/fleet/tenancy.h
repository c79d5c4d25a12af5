/* Setting and removing a tenant. */
#pragma once

#include "coordinator/access/caller.h"

typedef struct GivenChange {
    Vector added, removed; /* names */
} GivenChange;

typedef struct TenantChange {
    Quota quota;
    Cost budget;
    GivenChange policies, secrets, images;
} TenantChange;

/* Makes the whole change, or none of it. 1 if the tenant is new. Its sandboxes lose a policy or a secret that is taken
 * from it, at once. They keep their images, and a lower quota stops none of them. */
int tenant_set(Fleet *fleet, const Caller *caller, const char *name, const TenantChange *change, Tenant **ret,
               Error *error);

/* Only one with no sandboxes. Its tokens and images go with it, and its usage stays. */
int tenant_remove(Fleet *fleet, const Caller *caller, Tenant *tenant, Error *error);
