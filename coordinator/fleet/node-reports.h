/* What a node says of itself and its sandboxes. */
#pragma once

#include "coordinator/model/fleet.h"

/* Takes all of the report, or none of it. A node is believed only about its own sandboxes. */
int node_take_report(Fleet *fleet, Node *node, const Report *report, usec_t now, Error *error);
