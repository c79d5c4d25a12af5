/* Finding and making tenants, and what they were given. fleet/tenancy.h changes and removes them. */
#pragma once

#include "coordinator/access/caller.h"

#define TENANTS_MAX 10000

/* A runner finds only its own. */
int tenant_find(const Fleet *fleet, const Caller *caller, const char *name, Tenant **ret, Error *error);

/* With the default quota, policy and image. The caller has checked the permission, and that the name is free. */
int tenant_add(Fleet *fleet, const char *name, Tenant **ret, Error *error);

/* For a runner's token that names no tenant. It never joins one that has anything. */
int tenant_add_implicit(Fleet *fleet, const char *name, Tenant **ret, Error *error);

/* The member of a Tenant that lists the policies, secrets or shared images that it was given. */
char **tenant_given(Tenant *tenant, RecordKind kind);

/* Takes what is being removed from every tenant, so that a later one of its name is not theirs. The defaults stay. */
void tenants_forget(Fleet *fleet, RecordKind kind, const char *name);
