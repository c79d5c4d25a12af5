/* The link's port. */
#pragma once

#include "coordinator/link/hub.h"

/* The caller has filled in the hub's first group of fields. After the first call, port_greet() can take nodes'
 * handshakes. The second is for when the fleet is loaded, before the loop runs. */
int listener_open(Hub *hub, const Address *address, const LinkKey *secret_key, Error *error);
void listener_start(Hub *hub, sd_event *event);

/* Drops every connection, a moment after the nodes have been told to ask for the new key. The same key changes nothing.
 */
void listener_change_key(Hub *hub, const LinkKey *secret_key);
