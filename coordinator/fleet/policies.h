/* Network policies. */
#pragma once

#include "coordinator/access/caller.h"

/* New sandboxes that name none get this one, if it exists. */
#define DEFAULT_POLICY "default"

int policy_find(const Fleet *fleet, const char *name, StoredPolicy **ret, Error *error);

/* Stores it under its name, and the sandboxes that use it get the change. 1 if it is new. */
int policy_apply(Fleet *fleet, const Caller *caller, const Policy *policy, Error *error);
int policy_remove(Fleet *fleet, const Caller *caller, StoredPolicy *policy, Error *error);
