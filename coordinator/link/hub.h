/* The coordinator's end of the link, and sending on it. listener.h opens it, inbox.h takes what nodes send, and
 * updates.h tells each node what has changed for it.
 *
 * A message may be lost, and nothing here resends one. Heartbeats show the drift, and a snapshot mends it. */
#pragma once

#include "coordinator/edges/edges.h"
#include "coordinator/link/peer.h"
#include "coordinator/secrets/vault.h"
#include "coordinator/store/store.h"

typedef struct Hub {
    Fleet *fleet;
    Store *store;
    void (*on_reply)(const Node *node, const ToCoordinator *message,
                     void *userdata); /* with what is no report or heartbeat */
    Callback on_wants_flush;
    void *userdata;
    const Vault *vault;
    Edges *edges;
    usec_t lease_usec;

    Port port;
    LinkKey secret_key; /* which the port has, or is about to */
    Watch rekeying;
    Vector peers_with_updates;
    Vector staged_kernels;
    Digest spare_kernel;
    uint64_t staged_hash, revoked_hash;
    bool staged_may_have_changed;
} Hub;

/* For a message that changes no state. False if the node is not connected. */
bool hub_send_at_once(Hub *hub, const Node *node, ToNode *message);

/* Tells every node which edges there are, without waiting for its heartbeat. */
void hub_send_edges(Hub *hub);

/* These are for link/ itself. */
Node *hub_find_node(const Hub *hub, const char *key); /* one in quarantine too */
bool hub_send(Hub *hub, const ReturnPath *path, ToNode *message);
void hub_send_after_commit(Hub *hub, const Peer *peer, ToNode *message);
