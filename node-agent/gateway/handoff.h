/* How the filter passes a connection to the broker. It sends this with one end of a socket pair, and then relays to
 * the other as it would to a server. So the policy, its limits and its log hold for brokered connections too. */
#pragma once

#include "lib/base/digest.h"
#include "lib/policy/rule.h"
#include "node-agent/gateway/addresses.h"

typedef struct Handoff {
    Id sandbox;
    char name[HOST_NAME_SIZE];
    uint16_t port;
    Addresses addresses; /* those of the name that the policy allows */
} Handoff;

/* For the filter. Takes `fd`. */
void handoff_start(int fd);

/* Gives the filter's end. */
int handoff_send(const Handoff *handoff);
