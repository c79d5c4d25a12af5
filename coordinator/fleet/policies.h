/* Policies, and the log of what the gateways did with them. */
#pragma once

#include "coordinator/fleet/fleet.h"

/* New sandboxes that name none get this one, if it exists. */
#define DEFAULT_POLICY "default"

/* The log keeps the lines that were last added to. */
#define TRAFFIC_PER_SANDBOX_MAX 500
#define TRAFFIC_IN_ALL_MAX 100000

int policy_find(const Fleet *fleet, const char *name, StoredPolicy **ret, Error *error);

/* `text` is the normal form. Sandboxes that use it get the change. 1 if it is new. */
int policy_apply(Fleet *fleet, const char *name, const char *text, const char *author, usec_t now, Error *error);
int policy_remove(Fleet *fleet, StoredPolicy *policy, Error *error);

/* Takes all of it, or none. */
int traffic_take(Fleet *fleet, const Node *node, const Traffic *traffic, bool is_logged, usec_t now, Error *error);
