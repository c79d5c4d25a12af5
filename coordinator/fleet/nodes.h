/* The hosts, and what they say of themselves. */
#pragma once

#include "coordinator/fleet/fleet.h"

int node_find(const Fleet *fleet, const char *name, Node **ret, Error *error);

/* Repeating a join that worked is no error, and uses the token up no further. */
int node_join(Fleet *fleet, Token *token, const char *name, const char *link_key, const char *token_hash, Clock now,
              Node **ret, Error *error);

/* The old ones stop working at once. Repeating it is no error. */
int node_replace_keys(Fleet *fleet, Node *node, const char *link_key, const char *token_hash, uint64_t round,
                      Error *error);

Rounds node_rounds_message(const NodeRounds *rounds);

/* Takes all of the report, or none of it. A node is believed only about its own sandboxes. */
int node_take_report(Fleet *fleet, Node *node, const Report *report, usec_t now, Error *error);

/* A node is given the benefit of the doubt from the coordinator's start, and so is neither of these at first. */
bool node_is_silent(const Node *node, Clock now);
bool node_is_online(const Node *node, Clock now);

/* NULL if the node has said nothing of it. */
const KernelReport *node_kernel_report(const Node *node, const char *digest);
