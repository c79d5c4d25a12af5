/* Tells nodes their parts in relocations, and passes parcels on between nodes that have no edge in common. */
#pragma once

#include "coordinator/link/hub.h"

/* Sends what is new, and repeats the rest every second. */
void relocations_send_orders(Hub *hub, usec_t now);

void relocations_pass_parcel(Hub *hub, const Node *sender, const Parcel *parcel);
