/* What the hub keeps for one node's agent. It is private to link/. */
#pragma once

#include "coordinator/model/node.h"
#include "lib/base/throttle.h"
#include "lib/link/port.h"

/* Of a digest in the last heartbeat. */
typedef struct Drift {
    uint64_t theirs;
    uint64_t difference; /* from the coordinator's; 0 for none */
} Drift;

typedef struct Peer {
    Node *node;
    uint64_t instance, sequence;
    uint64_t replaced_instance;
    usec_t replaced_usec, refused_usec, complained_usec;
    Drift desired_drift, report_drift;
    uint64_t keys_hash; /* of those that it was last sent */
    Throttle throttle, reading_throttle, traffic_throttle;

    /* What it has not been sent yet. */
    uint64_t generation;
    Vector changed, forgotten; /* sandbox ids */
    bool needs_snapshot, needs_report, needs_node_report, has_updates;
    bool has_ended; /* its node is shut out, and has been told so */

    ReturnPath path;
} Peer;
