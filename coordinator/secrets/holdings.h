/* Which node should hold which secret, and which has said that it does. */
#pragma once

#include "coordinator/model/fleet.h"

/* Is told of every change to the fleet, and of each sandbox at start. */
void holdings_note(Fleet *fleet, Change change, RecordKind kind, void *record, usec_t now);

bool holding_is_wanted(const Holding *holding);

/* Whether its broker has just the editions that it should. */
bool node_holds_current_keys(const Node *node);
