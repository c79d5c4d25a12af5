/* Network policies. */
#pragma once

#include "coordinator/access/caller.h"

/* A runner knows only of those that its tenant was given. */
bool policy_is_visible(const Fleet *fleet, const Caller *caller, const char *name);
int policy_find(const Fleet *fleet, const Caller *caller, const char *name, StoredPolicy **ret, Error *error);

/* Stores it under its name, and the sandboxes that use it get the change. 1 if it is new. */
int policy_apply(Fleet *fleet, const Caller *caller, const Policy *policy, Error *error);
int policy_remove(Fleet *fleet, const Caller *caller, StoredPolicy *policy, Error *error);
