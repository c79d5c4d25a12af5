/* Quarantine. A sandbox in it is ordered frozen, and nothing else may change it. A node in it is no longer listened to.
 */
#pragma once

#include "coordinator/access/caller.h"

/* Who acts, why, and under which incident. */
typedef struct Response {
    Incident *incident; /* not needed for a release */
    const char *actor, *reason;
    usec_t now;
} Response;

/* One that is in quarantine already stays under the incident that it has. */
void quarantine_sandbox(Fleet *fleet, Sandbox *sandbox, const Response *response);

/* With all its sandboxes. Its keys stop working, as does the token that it joined with. */
void quarantine_node(Fleet *fleet, Node *node, const Response *response);

/* Its frozen VM is killed. Unless it `stays_stopped`, one that was running boots again. */
int quarantine_check_release(const Fleet *fleet, const Sandbox *sandbox, Error *error);
void quarantine_release(Fleet *fleet, Sandbox *sandbox, bool stays_stopped, const Response *response);

/* Adds the names of the secrets that it has ever been sent. */
void node_list_custody(const Fleet *fleet, const Node *node, Vector *names);

/* Adds its secrets to those that the incident calls for rotating. */
void incident_expose_sandbox(Fleet *fleet, Incident *incident, const Sandbox *sandbox);

/* For reading its disk or its console. The timeline gets one entry for each reader and exhibit, at whatever offset the
 * reading starts. */
int quarantine_check_collection(const Caller *caller, const Sandbox *sandbox, Error *error);
void quarantine_note_collection(Fleet *fleet, const Caller *caller, Sandbox *sandbox, const char *exhibit,
                                uint64_t offset);
