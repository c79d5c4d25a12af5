/* Who may see a secret, and give it to a sandbox. */
#pragma once

#include "coordinator/access/caller.h"

/* By the tenant's own list, or because one of its tokens was named among the secret's attachers. */
bool secret_is_given_to(const Secret *secret, const Tenant *tenant);
void secret_drop_attacher(Fleet *fleet, Secret *secret, const Tenant *tenant);

bool secret_is_visible(const Fleet *fleet, const Secret *secret, const Caller *caller);
int secret_find(const Fleet *fleet, const Caller *caller, const char *name, Secret **ret, Error *error);

/* A profile's `secrets`, with these names added and removed, if the caller may do that. */
int grants_change(const Fleet *fleet, const Caller *caller, const char *old, const Vector *added, const Vector *removed,
                  char **ret, Error *error);
