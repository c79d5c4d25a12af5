/* The link's port. */
#pragma once

#include "coordinator/link/hub.h"

/* The caller has filled in the hub's first group of fields. From the first call on, libzmq's thread takes each node's
 * handshake as far as admission.h. The second is for when the fleet is loaded, before the loop runs. */
int listener_open(Hub *hub, sd_event *event, const Address *address, const LinkKey *secret_key, Error *error);
void listener_start(Hub *hub);

/* Drops every connection, a moment after the nodes have been told to ask for the new key. The same key changes nothing.
 */
void listener_change_key(Hub *hub, const LinkKey *secret_key);
