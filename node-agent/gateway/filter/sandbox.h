/* One sandbox, as the filter has it. It is identified by the sockets that its traffic arrives on, never by what it
 * sends. */
#pragma once

#include <sys/queue.h>

#include "lib/base/digest.h"
#include "lib/base/map.h"
#include "lib/policy/policy.h"
#include "node-agent/gateway/filter/bucket.h"
#include "node-agent/gateway/poller.h"
#include "node-agent/protocol/gateway.h"

typedef struct Listener {
    Handler handler;
    int fd;
    struct FilteredSandbox *sandbox;
} Listener;

typedef struct FilteredSandbox {
    Id id;
    Policy policy;
    Vector brokered; /* each NAME:PORT whose connections go to the broker */

    Listener proxy, dns_udp, dns_tcp;
    Bucket upload, download, accepts, queries;

    LIST_HEAD(, Connection) connections;
    LIST_HEAD(, DnsClient) dns_clients;
    uint64_t connection_count; /* of both */

    /* Stand-ins. */
    int names_fd;
    Vector names; /* in order; each is an address, and then the name */
    Map numbers;  /* by name */

    Map tallies; /* its traffic since that was last collected */
} FilteredSandbox;

/* A policy that cannot be read allows nothing. */
void filtered_sandbox_set_policy(FilteredSandbox *sandbox, const char *text);

/* The next connection, if the rate allows one. If the rate is what stops it, the listener gets another turn. */
int listener_accept(Listener *listener);

/* Closes so that the other end sees a reset, and not an orderly end. */
void socket_reset(int *fd);
