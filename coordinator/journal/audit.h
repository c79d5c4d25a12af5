/* The audit log: who did what, and when. Entries go straight to the store, and only the chain's head stays in memory.
 */
#pragma once

#include "coordinator/model/fleet.h"

/* For what the coordinator does by itself. No token can have this name. */
#define ACTOR_REFIT "(refit)"

/* For what is done at its own command line. */
#define ACTOR_CONSOLE "(console)"

#define AUDIT_DETAIL_MAX (4 * KIB)

/* Takes the actor, action, subject, detail and incident from `given`. The subject and the detail may be NULL. */
void audit_add(Fleet *fleet, const AuditEntry *given, usec_t now);

/* Files it under each open incident that has the node, or one of its sandboxes, in quarantine. */
void audit_add_for_node(Fleet *fleet, const Node *node, const char *action, const char *detail, usec_t now);

/* Drops the oldest entries, but for those on an incident's timeline, and enters that it has. */
void audit_prune(Fleet *fleet, const Vector *oldest, usec_t now);

json_t *audit_describe(const AuditEntry *entry);
