/* Where this node is ahead of its coordinator, as after an older backup was restored. */
#pragma once

#include "node-agent/net/network.h"
#include "node-agent/sandbox/sandbox.h"

/* An order from before the journal's last move changes nothing, but for a quarantine or a removal. */
Spec spec_unless_outdated(const Spec *ordered, const Journal *journal);

/* The sandboxes that the coordinator has not named, each as a SandboxSpec that would leave it as it is. They point
 * into the sandboxes. Free the list with strings_done(). */
Vector strays_list(const Map *sandboxes, Network *network);
