/* Keeps the gateway's filter in step with the sandboxes: which VM's sockets it holds for each, under which policy.
 * Like the reconciler it compares and converges, so a gateway that dies is only one that has nothing yet. */
#pragma once

#include "lib/base/digest.h"
#include "lib/base/map.h"
#include "lib/base/worker.h"
#include "node-agent/agent/gateway/child.h"

typedef struct Network {
    /* Set by the caller, with the child's event and monitor. */
    Child child;
    int handoff_fd;
    const char *resolvers;
    Callback on_change;
    void (*on_traffic)(const Traffic *traffic, void *userdata);
    void *userdata;

    Worker *worker; /* for the policies' files, in order */
    Map ports;      /* by sandbox id */
    size_t checked;
    usec_t collected_usec, span_usec; /* when traffic was last asked for, and how long after the time before */
} Network;

/* Removes what it had kept for any sandbox that is not among `sandboxes`, which are by id. */
int network_start(Network *network, const Map *sandboxes, Error *error);

/* A sandbox's last policy is kept on disk, so that it holds while the coordinator is away. `text` may be "". */
void network_set_policy(Network *network, const char *sandbox, const char *text);
const char *network_policy(Network *network, const char *sandbox);

/* `vm` is the id of the one that has the sandbox's disk, or "". `brokered` holds each NAME:PORT that is the broker's.
 */
void network_follow(Network *network, const char *sandbox, const char *vm, const Vector *brokered);

/* For a sandbox that has been removed. */
void network_forget(Network *network, const char *sandbox);

/* About once a second. Traffic is left to add up in the gateway unless it is `wanted`. */
void network_tick(Network *network, bool traffic_is_wanted);
