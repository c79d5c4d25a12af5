/* A guest's TCP connections. Each is judged, and then dialled afresh from the host:
 *
 *     GREETING    on a web port, its SNI or Host must be the name that its address stands for
 *     RESOLVING   the gateway looks that name up itself
 *     DIALLING    each address that the policy also allows, in turn, unless the broker is to dial them
 *     RELAYING    in plain HTTP, every later request's Host is checked too */
#pragma once

#include "node-agent/gateway/filter/sandbox.h"

/* What the sandbox's proxy listener does. */
void proxy_accept(Handler *handler, uint32_t events);

/* About once a second: ends what is overdue, and tallies the bytes so far. */
void proxy_tick(FilteredSandbox *sandbox);

/* Changes the policy, and resets the connections that it no longer allows. */
void proxy_set_policy(FilteredSandbox *sandbox, const char *text);

void proxy_close_all(FilteredSandbox *sandbox);
