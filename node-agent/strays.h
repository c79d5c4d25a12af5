/* Where this node is ahead of its coordinator, as after an older backup was restored. */
#pragma once

#include "node-agent/net/brokerage.h"
#include "node-agent/net/network.h"
#include "node-agent/sandbox/sandbox.h"

/* An order from before the journal's last move changes nothing, but for a quarantine or a removal. */
Spec spec_unless_outdated(const Spec *ordered, const Journal *journal);

/* The sandboxes that the coordinator has not named. It points into the agent's own state. */
typedef struct Strays {
    Vector specs;    /* each a SandboxSpec that would leave it as it is */
    Vector policies; /* of PolicyText */
} Strays;

Strays strays_list(const Map *sandboxes, Network *network, Brokerage *brokerage);
void strays_done(Strays *strays);
