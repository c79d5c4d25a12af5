/* Who this node is, and which fleet it belongs to. Kept in the current folder. */
#pragma once

#include "common/digest.h"
#include "node-agent/config.h"
#include "proto/api-client.h"
#include "proto/link.h"

typedef struct Identity {
    LinkKey secret_key;
    ApiClient api; /* for downloads, with a token that this node made */

    /* From the coordinator, on joining. `fleet` is empty until then. */
    Id fleet;
    LinkKey coordinator_key;
    uint64_t link_port;

    uint64_t epoch; /* the newest leader's that this node has obeyed */
} Identity;

/* Joins first if need be, waiting for a coordinator that cannot be reached. `join_token` may be NULL. */
int identity_establish(const AgentConfig *config, const char *join_token, Identity *identity, Error *error);

int identity_save(const Identity *identity, Error *error);

/* Takes the reply to GET /v1/link. 1 if the link's key or port has changed. */
int identity_take_link(Identity *identity, const json_t *reply, Error *error);
