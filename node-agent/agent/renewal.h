/* Keeps this node's credentials current: its own keys, the broker's CA, the key to the tasks' tokens, and what it knows
 * of the coordinator's keys. The link says which round of each is wanted, so a node that was away catches up on its
 * return. */
#pragma once

#include "node-agent/agent/gateway/broker-control.h"
#include "node-agent/agent/identity.h"

typedef struct Renewal {
    /* Set by the caller. */
    Identity *identity;
    BrokerControl *broker;
    Worker *worker;
    Callback on_new_link; /* the key of either end, or the port, has changed */
    void *userdata;

    Rounds wanted;
    char *address; /* of the coordinator that the link leads to */
    bool is_asking;
    usec_t retry_usec;
} Renewal;

void renewal_take_rounds(Renewal *renewal, const Rounds *wanted);

/* Asks over HTTPS how the link is reached now, and offers the node's next keys if it has any. */
void renewal_ask(Renewal *renewal);
