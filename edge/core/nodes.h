/* The port that nodes dial. Only they are told this edge's key, and a key is all that a node is known by here. */
#pragma once

#include "lib/edge/tasks.h"
#include "lib/link/port.h"

#define EDGE_NODES_MAX 20000

typedef struct Nodes {
    Tasks *tasks;

    Port port;
    Map all; /* by key */
    uint64_t parcel_bytes;
    Watch tick;
} Nodes;

int nodes_listen(Nodes *nodes, sd_event *event, const Address *address, const LinkKey *secret, Error *error);

/* For Tasks. */
bool nodes_send_relay(const char *key, Relay *relay, void *nodes);

bool nodes_have(const Nodes *nodes, const char *key);
