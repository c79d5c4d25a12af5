/* Who may see a secret, and give it to a sandbox. */
#pragma once

#include "coordinator/access/caller.h"

bool secret_is_visible(const Secret *secret, const Caller *caller);
int secret_find(const Fleet *fleet, const Caller *caller, const char *name, Secret **ret, Error *error);

/* A profile's `secrets`, with these names added and removed, if the caller may do that. */
int grants_change(const Fleet *fleet, const Caller *caller, const char *old, const Vector *added, const Vector *removed,
                  char **ret, Error *error);
