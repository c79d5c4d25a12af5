/* The sandboxes that this node has and its coordinator has not named, as after an older backup was restored. */
#pragma once

#include "node-agent/agent/gateway/broker-control.h"
#include "node-agent/agent/gateway/filter-control.h"
#include "node-agent/agent/sandbox/sandbox.h"

/* It points into the agent's own state. */
typedef struct Strays {
    Vector specs;    /* each a SandboxSpec that would leave it as it is */
    Vector policies; /* of PolicyText */
} Strays;

Strays strays_list(const Map *sandboxes, FilterControl *filter, BrokerControl *broker);
void strays_done(Strays *strays);
