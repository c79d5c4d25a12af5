/* What the gateway knows of the world outside: names, through c-ares and the host's resolvers, and which addresses
 * are the host's own. It looks up a name only when a connection to it has been allowed. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/ip.h"
#include "node-agent/gateway/addresses.h"

typedef struct Lookup {
    void (*done)(struct Lookup *lookup, const Addresses *addresses);
    struct Name *name; /* while it waits */
} Lookup;

/* `resolvers` is "ADDRESS[:PORT],...", or "" for the host's. Call it before the first lookup. */
int upstream_start(const char *resolvers, Error *error);

/* `done` may be called before this returns. */
void upstream_look_up(const char *text, Lookup *lookup);
void upstream_cancel(Lookup *lookup);

bool upstream_is_own(const Ip *ip);
