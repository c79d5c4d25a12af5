/* Taking a host out of service, for a while or for good. */
#pragma once

#include "coordinator/fleet/fleet.h"

/* It gets no new sandboxes. */
void node_cordon(Fleet *fleet, Node *node);

/* Cordons it, and stops its sandboxes, each after a drain. */
void node_drain(Fleet *fleet, Node *node, usec_t drain);

/* Starts those that the drain stopped. One with no usable kernel stays stopped, and is the error. */
int node_uncordon(Fleet *fleet, Node *node, Error *error);

/* Forgets its sandboxes, and refuses its keys. The name can then join anew. */
int node_retire(Fleet *fleet, Node *node, Clock now, Error *error);

/* Its keys stop working, it is sent no secret, and no rotation waits for it. */
void node_shut_out(Fleet *fleet, Node *node, Service service);
