/* Takes in what the coordinator wants of this node, for the reconciler to bring about. */
#pragma once

#include "node-agent/agent/reconciler.h"

/* Fails, and changes nothing, if the message as a whole is out of bounds. An order that cannot be understood holds up
 * only its own sandbox. */
int desired_take(Reconciler *reconciler, const Desired *desired, Error *error);
void desired_take_clearance(Reconciler *reconciler, const Clearance *clearance);

/* Drops the sandboxes that are gone, and that the coordinator does not name. */
void desired_drop_forgotten(Reconciler *reconciler);
