#include "coordinator/link/node-requests.h"

#include "lib/base/text.h"

#define PATIENCE_USEC (30 * USEC_PER_SEC)
#define PENDING_MAX 64

/* Any reader may ask what a sandbox uses. Those requests are counted apart, so that they crowd out no responder's. */
#define USE_PATIENCE_USEC (3 * USEC_PER_SEC)
#define USE_PENDING_MAX 1024

typedef struct Pending {
    const Node *node;
    uint64_t id;
    usec_t deadline_usec;
    bool asks_use;
    PendingCall *call;
} Pending;

static int check_room(const NodeRequests *requests, bool asks_use, Error *error) {
    size_t limit = asks_use ? USE_PENDING_MAX : PENDING_MAX, count = 0;

    VECTOR_FOREACH(const Pending, pending, &requests->pending)
        count += pending->asks_use == asks_use;

    if (count >= limit)
        return error_set(error, -EBUSY, "%zu requests to nodes are open, which is the limit", limit);
    return 0;
}

int node_request_send(NodeRequests *requests, const Node *node, NodeRequest request, PendingCall *call) {
    bool asks_use = request.kind == NODE_REQUEST__KIND__READ_USE;
    Pending pending = {
        .node = node,
        .deadline_usec = now_monotonic() + (asks_use ? USE_PATIENCE_USEC : PATIENCE_USEC),
        .asks_use = asks_use,
        .call = call,
    };
    Error *error = call ? call->error : NULL;
    ToNode message = TO_NODE__INIT;
    int r;

    randombytes_buf(&pending.id, sizeof(pending.id));
    request.id = pending.id;
    message.request = &request;
    r = check_room(requests, asks_use, error);
    if (r < 0)
        return r;

    if (!node_is_enrolled(node))
        return error_set(error, -EBUSY, "node %s is %s, and nothing that it says is believed", node->name,
                         service_names[node->service]);
    if (!node_is_online(node, clock_now()) || !hub_send_at_once(requests->hub, node, &message))
        return error_set(error, -ENOTCONN, "node %s is not in touch", node->name);

    if (call)
        vector_push(&requests->pending, xmemdup(&pending, sizeof(pending)));
    return 0;
}

static void conclude(NodeRequests *requests, size_t index, const NodeReply *reply, const char *failure) {
    _cleanup_free_ Pending *pending = requests->pending.items[index];
    int result = 0;

    vector_remove_at(&requests->pending, index);
    if (!isempty(failure))
        result = error_set(pending->call->error, -ENOTCONN, "node %s: %.500s", pending->node->name, failure);
    call_finish(pending->call, result, reply);
}

void node_requests_take_reply(NodeRequests *requests, const Node *node, const NodeReply *reply) {
    bool is_sane =
        reply->data.len <= ANSWER_DATA_MAX && reply->size <= SANDBOX_DISK_MIB_MAX * MIB &&
        reply->offset <= reply->size &&
        (!reply->use || MAX(MAX(reply->use->memory_bytes, reply->use->disk_bytes), reply->use->cpu_usec) <= INT64_MAX);

    VECTOR_FOREACH(const Pending, pending, &requests->pending)
        if (pending->node == node && pending->id == reply->id) {
            conclude(requests, pending_index, reply, is_sane ? reply->error : "its answer is out of bounds");
            return;
        }
}

void node_requests_expire(NodeRequests *requests) {
    for (size_t i = requests->pending.count; i-- > 0;) {
        const Pending *pending = requests->pending.items[i];

        if (now_monotonic() > pending->deadline_usec)
            conclude(requests, i, NULL, "it did not answer");
    }
}
