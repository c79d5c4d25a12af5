/* How the filter passes a connection to the broker. It sends this with one end of a socket pair.
 *
 * Under a bandwidth limit, the filter then relays to the other end as it would to a server. Otherwise it lends the
 * broker the guest's own socket as well, and the pair carries nothing: when either closes it, the connection is over.
 * The filter keeps a copy of that socket, by which it counts its bytes and can reset it. */
#pragma once

#include "lib/base/digest.h"
#include "lib/policy/rule.h"
#include "node-agent/gateway/addresses.h"

#define PROXY_AUTHORIZATION_SIZE 1024

/* The way through the company's HTTP proxy. */
typedef struct ProxyRoute {
    Ip address;
    uint16_t port;                                /* 0 to connect directly */
    char authorization[PROXY_AUTHORIZATION_SIZE]; /* a whole header, or "" */
} ProxyRoute;

typedef struct Handoff {
    Id sandbox;
    char name[HOST_NAME_SIZE];
    uint16_t port;
    Addresses addresses; /* those of the name that the policy allows */
    ProxyRoute proxy;
} Handoff;

/* For the filter. Takes `fd`. */
void handoff_start(int fd);

/* Gives the filter's end. `lent_fd` may be -1. */
int handoff_send(const Handoff *handoff, int lent_fd);
