/* Serves the coordinator's one-off requests: for what a sandbox uses, for the disk and console of a frozen one, and for
 * a drill. */
#pragma once

#include "node-agent/agent/decoy-servers.h"
#include "node-agent/agent/reconciler.h"

typedef struct NodeRequests {
    /* Set by the caller. */
    sd_event *event;
    Reconciler *reconciler;
    void (*send_reply)(const NodeReply *reply, void *userdata);
    void *userdata;
    Worker *worker; /* its own, so that evidence never waits behind a download */

    Decoys decoys;
    HostUse use; /* of the last reply */
    Vm *probe;   /* NULL unless one runs */
    uint64_t probe_request_id;
    usec_t probe_deadline_usec;
    Watch probe_watch;
} NodeRequests;

/* Each request gets one reply, now or later. */
void node_requests_take(NodeRequests *requests, const NodeRequest *request);
