/* Makes this node match its desired state, and reports its actual state. It knows nothing of sockets. */
#pragma once

#include "lib/policy/policy.h"
#include "node-agent/agent/config.h"
#include "node-agent/agent/gateway/broker-control.h"
#include "node-agent/agent/gateway/filter-control.h"
#include "node-agent/agent/sandbox/sandbox.h"

typedef struct Reconciler {
    const AgentConfig *config;
    Host host;
    FilterControl filter;
    BrokerControl broker;
    Map sandboxes;  /* by id */
    Vector awake;   /* those that the next pass looks at */
    Vector kernels; /* the digests that the coordinator wants held ready */
    Digest spare_kernel;
    uint64_t generation;
    bool looks_at_all, has_snapshot, must_report_strays;
    uint64_t reported_node_hash;
    uint64_t decisions[OUTCOME_COUNT], bytes_sent, bytes_received; /* by the gateway */
    Watch pass, tick;

    Rounds *rounds; /* set by the caller, with the rest */

    /* Each returns false if the message could not be sent. */
    bool (*send_report)(const Report *report, void *userdata);
    bool (*send_relay)(const Relay *relay, void *userdata);
    bool (*send_traffic)(const Traffic *traffic, void *userdata); /* with NULL, only says whether it could */
    Callback on_pass;                                             /* after the sandboxes have taken their steps */
    void *userdata;
} Reconciler;

/* Reads the journals and adopts the VMs, in the current folder. The caller has set the callbacks. */
int reconciler_start(Reconciler *reconciler, sd_event *event, const AgentConfig *config, int root_fd,
                     const ApiClient *api, const Buffer *initramfs, Error *error);

/* Takes the sandbox, and gives it back. */
Sandbox *reconciler_add(Reconciler *reconciler, Sandbox *sandbox);

/* For a sandbox whose journal has just been written. */
void reconciler_add_arrival(Reconciler *reconciler, const Journal *journal);

/* Has the next pass look at it. */
void reconciler_wake(Reconciler *reconciler, Sandbox *sandbox);

/* Tells the filter and the broker of it. This comes before its steps, so that a VM has its network and its tokens by
 * the time that it has its disk. */
void reconciler_connect(Reconciler *reconciler, Sandbox *sandbox);

/* The first makes the next report hold the node and its strays. The second adds every sandbox. */
void reconciler_report_node(Reconciler *reconciler);
void reconciler_report_all(Reconciler *reconciler);

Heartbeat reconciler_heartbeat(const Reconciler *reconciler);
