/* The coordinator's end of the link: tells each node what has changed for it, and takes its reports.
 *
 * A message may be lost, and nothing here resends one. Heartbeats show the drift, and a snapshot mends it. */
#pragma once

#include "coordinator/link/backlog.h"
#include "coordinator/link/gate.h"
#include "coordinator/secrets/vault.h"
#include "coordinator/store/store.h"
#include "lib/base/address.h"
#include "lib/base/digest.h"
#include "lib/link/link.h"

/* What one node may ask of the coordinator, after a burst of five seconds' worth. */
#define NODE_READING_MSEC_PER_SECOND 250
#define NODE_WORK_PER_SECOND 5000
#define NODE_TRAFFIC_LINES_PER_SECOND 2000

typedef struct Hub {
    Fleet *fleet;
    Store *store;
    void (*on_reply)(const Node *node, const ToCoordinator *message, void *userdata); /* with a relay or an answer */
    Callback on_wants_flush;
    void *userdata;
    const Vault *vault;
    usec_t lease_usec;

    Gate gate;
    ZmqSocket port;
    sd_event *event;
    Address address;
    LinkKey secret_key;
    Backlog backlog;
    Watch reopening, backlog_tick;
    Vector sessions_with_news;
    Vector staged_kernels;
    Digest spare_kernel;
    uint64_t staged_hash, revoked_hash;
    bool staged_may_have_changed;
} Hub;

/* The caller has filled in the first group of fields. From the first call on, libzmq's thread takes each node's
 * handshake as far as the gate. The second is for when the fleet is loaded, before the loop runs. */
int hub_listen(Hub *hub, sd_event *event, const Address *address, const LinkKey *secret_key, Error *error);
void hub_start(Hub *hub);

/* Is told of every change to the fleet. */
void hub_note(Hub *hub, Change change, RecordKind kind, void *record);

/* Queues each node's news, to leave once the store has committed. */
void hub_flush(Hub *hub);

/* For a message that changes no state. False if the node is not connected. */
bool hub_send_at_once(Hub *hub, const Node *node, ToNode *message);

/* Drops every connection, a moment after the nodes have been told to ask for the new key. The same key changes nothing.
 */
void hub_change_key(Hub *hub, const LinkKey *secret_key);
