/* Finding a node, and how it joins and changes its keys. */
#pragma once

#include "coordinator/access/caller.h"

/* What a node authenticates with. */
typedef struct NodeCredentials {
    const char *link_key; /* public, in base64 */
    const char *token_hash;
} NodeCredentials;

int node_find(const Fleet *fleet, const char *name, Node **ret, Error *error);

/* The caller is a join token. Repeating a join that worked is no error, and uses the token up no further. */
int node_join(Fleet *fleet, const Caller *caller, const char *name, const NodeCredentials *keys, Node **ret,
              Error *error);

/* The caller is the node, whose old keys stop working at once. Repeating it is no error. */
int node_replace_keys(Fleet *fleet, const Caller *caller, const NodeCredentials *keys, uint64_t round, Error *error);
