/* The agent's end of the link. It believes one coordinator key, one fleet, and no older epoch. */
#pragma once

#include "node-agent/agent/requests.h"
#include "node-agent/agent/renewal.h"

typedef struct Uplink {
    sd_event *event;
    Identity *identity;
    Reconciler *reconciler;
    char *endpoint;
    Renewal renewal;
    Questions questions;

    ZmqSocket socket;
    Watch heartbeat;
    uint64_t instance, sequence;
    usec_t heartbeat_usec; /* the interval */
    usec_t heard_usec;
    usec_t reconnect_usec; /* when to give up on this socket, unless something is heard */
    usec_t search_usec;    /* when to ask whether another coordinator leads */
    unsigned reconnects;
    bool in_touch;
    bool is_patient; /* it has put off giving up, since it last heard anything */
    char last_complaint[ERROR_MESSAGE_SIZE];
} Uplink;

/* Also makes itself the reconciler's way out. */
int uplink_start(Uplink *uplink, sd_event *event, Identity *identity, Reconciler *reconciler, Error *error);
