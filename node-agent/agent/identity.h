/* Who this node is, and which fleet it belongs to. Kept in the current folder. */
#pragma once

#include "lib/base/digest.h"
#include "lib/client/api-client.h"
#include "lib/link/link.h"
#include "node-agent/agent/config.h"

#define IDENTITY_PATH "identity.json"

/* The node generates its link key and its token itself, and sends the coordinator only their public sides. */
typedef struct NodeKeys {
    LinkKey secret;
    ApiClient api; /* with the token for downloads; that is "" if there are no keys */
} NodeKeys;

typedef struct Identity {
    NodeKeys keys;

    /* Saved before the coordinator hears of them, so that a rotation which is cut short can be repeated. */
    NodeKeys next;

    /* From the coordinator, on joining. `fleet` is empty until then. */
    Id fleet;
    LinkKey coordinator_key;
    uint64_t link_port;
    Digest join_token;

    uint64_t epoch; /* the newest leader's that this node has obeyed */
    Rounds rounds;  /* that it has carried out */
} Identity;

/* Joins first if need be, waiting for a coordinator that cannot be reached. A node that the coordinator refuses joins
 * anew if it has a new token, which `ret_joined_anew` tells. `join_token` may be NULL. */
int identity_establish(const AgentConfig *config, const char *join_token, Identity *identity, bool *ret_joined_anew,
                       Error *error);

/* Saves `newer`, and only then makes it the identity. */
int identity_replace(Identity *identity, const Identity *newer, Error *error);

/* Generates and saves the next keys. Does nothing if there are some already. */
int identity_make_next_keys(Identity *identity, const ApiClient *pinned, Error *error);

/* The public side of the keys, as the coordinator is told it. */
json_t *node_keys_describe(const NodeKeys *keys);

/* Reads the reply to GET /v1/link into `identity`, and does not save it. */
int identity_read_link(Identity *identity, const json_t *reply, Error *error);
