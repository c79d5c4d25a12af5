/* What a drill needs on the coordinator: an incident that is marked as a drill, and a policy, a secret and two
 * sandboxes of its own. One plays the intruder. The other stands by, so that the secret still has a user once the first
 * is frozen. */
#pragma once

#include "coordinator/fleet/sandboxes.h"
#include "coordinator/incident/incidents.h"
#include "coordinator/secrets/vault.h"

#define DRILL_INTRUDER "%s-intruder"
#define DRILL_BYSTANDER "%s-bystander"

typedef struct DrillRequest {
    const char *node; /* NULL for any */
    const char *image, *channel;
    const char *actor, *owner;
} DrillRequest;

int drill_choose_node(const Fleet *fleet, const DrillRequest *request, Clock now, Node **ret, Error *error);

/* `request->node` is set, and its decoys listen. What a failure leaves is cleared away as any drill's is. */
int drill_start(Fleet *fleet, const Vault *vault, const DrillRequest *request, const DecoyReport *decoys, Clock now,
                Incident **ret, Error *error);

/* The drill that has a sandbox, a policy or a secret of this name, or NULL. */
const Incident *drill_that_owns(const Fleet *fleet, const char *name);

/* Closes those that were abandoned, and clears away those that are closed. */
void drills_tend(Fleet *fleet, usec_t now);
