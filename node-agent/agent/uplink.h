/* The agent's end of the link. It accepts messages under one coordinator key, for one fleet, and from no
 * older epoch. */
#pragma once

#include "lib/base/zmq-socket.h"
#include "node-agent/agent/edge-links.h"
#include "node-agent/agent/relocations.h"
#include "node-agent/agent/renewal.h"
#include "node-agent/agent/requests.h"

typedef struct Uplink {
    sd_event *event;
    Identity *identity;
    Reconciler *reconciler;
    char *endpoint;
    Renewal renewal;
    NodeRequests requests;
    EdgeLinks edges;
    Relocations relocations;

    ZmqSocket socket;
    Watch heartbeat;
    uint64_t instance, sequence;
    usec_t heartbeat_usec; /* the interval */
    usec_t heard_usec;
    usec_t reconnect_usec; /* when to give up on this socket, unless something is heard */
    usec_t search_usec;    /* when to ask whether another coordinator leads */
    unsigned reconnects;
    bool in_touch;
    bool has_extended_wait; /* reconnect_usec was extended once since the last message */
    char last_complaint[ERROR_MESSAGE_SIZE];
} Uplink;

/* Also sets the callbacks through which the reconciler sends. */
int uplink_start(Uplink *uplink, sd_event *event, Identity *identity, Reconciler *reconciler, Error *error);
