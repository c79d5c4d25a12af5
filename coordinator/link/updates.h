/* Works out what each node has not been told, and sends it once it is stored. */
#pragma once

#include "coordinator/link/hub.h"
#include "coordinator/link/peer.h"

/* For when the fleet has been loaded. */
void updates_start(Hub *hub);

/* For the fleet's observer. */
void updates_note(Hub *hub, Change change, RecordKind kind, void *record);

/* Queues each node's update, to leave once the store has committed. */
void updates_flush(Hub *hub);

/* The peer needs something. The second first looks whether it needs keys. */
void updates_note_peer(Hub *hub, Peer *peer);
void updates_note_keys(Hub *hub, const Node *node);

/* Fills in `clearance`, which then points into `ids`. NULL if no sandbox needs one. */
Clearance *updates_clearance(const Node *node, Clearance *clearance, Vector *ids);
