/* Taking a host out of service, for a while or for good. */
#pragma once

#include "coordinator/access/caller.h"

/* It gets no new sandboxes. */
int node_cordon(Fleet *fleet, const Caller *caller, Node *node, Error *error);

/* Cordons it, moves its sandboxes to nodes with room, and parks the rest. With `stops`, it stops them all after a
 * drain. */
int node_drain(Fleet *fleet, const Caller *caller, Node *node, usec_t drain, bool stops, Error *error);

/* Starts those that the drain parked. One with no usable kernel stays stopped, and is the error. */
int node_uncordon(Fleet *fleet, const Caller *caller, Node *node, Error *error);

/* Forgets its sandboxes, and refuses its keys. The name can then join anew. */
int node_retire(Fleet *fleet, const Caller *caller, Node *node, Error *error);

/* Its keys stop working, it is sent no secret, and no rotation waits for it. */
void node_shut_out(Fleet *fleet, Node *node, Service service);
