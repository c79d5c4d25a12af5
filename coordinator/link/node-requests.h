/* One-off requests to nodes. */
#pragma once

#include "coordinator/access/call.h"
#include "coordinator/link/hub.h"

typedef struct NodeRequests {
    Hub *hub;
    Vector pending;
} NodeRequests;

/* The outcome is a NodeReply. A node that answers with an error, or not at all, gives -ENOTCONN. With no call, nobody
 * waits for the reply. */
int node_request_send(NodeRequests *requests, const Node *node, NodeRequest request, PendingCall *call);

void node_requests_take_reply(NodeRequests *requests, const Node *node, const NodeReply *reply);
void node_requests_expire(NodeRequests *requests);
