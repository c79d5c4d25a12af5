/* The keys that one node should hold, sealed so that only its broker can open them, and not its agent. */
#pragma once

#include "coordinator/secrets/vault.h"

/* It changes when they do, or when the broker does. 0 while the node has no broker. */
uint64_t delivery_hash(const Node *node);

/* For a node that has a broker. Free them with message_free(). */
SealedKeys *delivery_seal(const Vault *vault, Node *node);
