/* What a drill needs on the coordinator: an incident that is marked as a drill, and a policy, a secret and two
 * sandboxes of its own. One plays the intruder. The other stands by, so that the secret still has a user once the first
 * is frozen. */
#pragma once

#include "coordinator/access/caller.h"
#include "coordinator/secrets/vault.h"

#define DRILL_INTRUDER "%s-intruder"
#define DRILL_BYSTANDER "%s-bystander"

typedef struct DrillRequest {
    const char *node; /* NULL for any */
    const char *image, *channel;
} DrillRequest;

int drill_choose_node(const Fleet *fleet, const Caller *caller, const DrillRequest *request, Node **ret, Error *error);

/* `request->node` is set, and its decoys listen. What a failure leaves is cleared away as any drill's is. */
int drill_start(Fleet *fleet, const Caller *caller, const Vault *vault, const DrillRequest *request,
                const DecoyReport *decoys, Incident **ret, Error *error);

/* One that is under way. */
int drill_find(const Fleet *fleet, const Caller *caller, const char *reference, Incident **ret, Error *error);

/* `result` may be NULL. */
int drill_end(Fleet *fleet, const Caller *caller, Incident *drill, const char *summary, const json_t *result,
              Error *error);

/* Closes those that were abandoned, and clears away those that are closed. */
void drills_tend(Fleet *fleet, usec_t now);
