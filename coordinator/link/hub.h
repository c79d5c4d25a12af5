/* The coordinator's end of the link, and sending on it. listener.h opens it, inbox.h takes what nodes send, and
 * updates.h tells each node what has changed for it.
 *
 * A message may be lost, and nothing here resends one. Heartbeats show the drift, and a snapshot mends it. */
#pragma once

#include "coordinator/link/admission.h"
#include "coordinator/link/backlog.h"
#include "coordinator/link/peer.h"
#include "coordinator/secrets/vault.h"
#include "coordinator/store/store.h"
#include "lib/link/link.h"

typedef struct Hub {
    Fleet *fleet;
    Store *store;
    void (*on_reply)(const Node *node, const ToCoordinator *message, void *userdata); /* with a relay or an answer */
    Callback on_wants_flush;
    void *userdata;
    const Vault *vault;
    usec_t lease_usec;

    Admission admission;
    ZmqSocket port;
    sd_event *event;
    Address address;
    LinkKey secret_key;
    Backlog backlog;
    Watch reopening, backlog_tick;
    Vector peers_with_updates;
    Vector staged_kernels;
    Digest spare_kernel;
    uint64_t staged_hash, revoked_hash;
    bool staged_may_have_changed;
} Hub;

/* For a message that changes no state. False if the node is not connected. */
bool hub_send_at_once(Hub *hub, const Node *node, ToNode *message);

/* These two are for link/ itself. */
bool hub_send(Hub *hub, const ReturnPath *path, ToNode *message);
void hub_send_after_commit(Hub *hub, const Peer *peer, ToNode *message);
