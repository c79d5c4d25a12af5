/* Short ways to put things into a fleet, for the tests that have no coordinator around it. */
#pragma once

#include "coordinator/kernels/kernels.h"
#include "lib/base/text.h"
#include "lib/bundle/revocation.h"

/* As if it had just joined. */
static inline Node *add_joined_node(Fleet *fleet, const char *name, const char *link_key, const char *token_hash) {
    Node *node = record_new(RECORD_NODE);

    string_replace(&node->name, name);
    string_replace(&node->link_key, link_key);
    string_replace(&node->token_hash, token_hash);
    node->joined_usec = fleet_now(fleet).realtime;
    node->heard_usec = fleet_now(fleet).monotonic;
    fleet_add(fleet, RECORD_NODE, node);
    return node;
}

/* Signed by a key that nobody checks. */
static inline int revoke_kernel(Fleet *fleet, const Caller *caller, const Kernel *kernel, Error *error) {
    SecretKey key = secret_key_generate();
    _cleanup_free_ char *signature = revocation_sign(&key, kernel->digest);

    return kernel_revoke(fleet, caller, kernel, &(Revocation){.signature = signature, .reason = ""}, NULL, error);
}
