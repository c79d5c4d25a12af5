/* Tasks that have ended here, until their guests are known to have ended them too.
 *
 * A release can be lost like any message, and the task would then run on and hold up a drain. So each is repeated,
 * with a request about the task, until the answer is that the guest does not know it. */
#pragma once

#include "coordinator/link/hub.h"

typedef struct Releases {
    Map all; /* by the task's id */
} Releases;

/* Sends the first at once. */
void releases_add(Releases *releases, Hub *hub, const Id *sandbox, const Id *boot, const Id *task);

void releases_take_relay(Releases *releases, const Node *node, const Relay *relay);
void releases_advance(Releases *releases, Hub *hub, usec_t now);
