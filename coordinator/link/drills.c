#include "coordinator/link/drills.h"

typedef struct PendingSetup {
    const Hub *hub;
    DrillRequest request;
    PendingCall *call;
    PendingCall node_call;
} PendingSetup;

static int send_request(NodeRequests *requests, const char *node, NodeRequest__Kind kind, PendingCall *call) {
    NodeRequest request = NODE_REQUEST__INIT;

    request.kind = kind;
    return node_request_send(requests, map_get(&requests->hub->fleet->nodes, node), request, call);
}

static int start_on_decoys(const PendingSetup *pending, const NodeReply *reply, DrillSetup *setup) {
    PendingCall *call = pending->call;
    Incident *drill;
    int r;

    if (!reply->decoys)
        return error_set(call->error, -ENOTCONN, "the node has no decoys");

    r = drill_start(pending->hub->fleet, call->caller, pending->hub->vault, &pending->request, reply->decoys, &drill,
                    call->error);
    if (r < 0)
        return r;

    *setup = (DrillSetup){.drill = drill, .decoys = reply->decoys};
    return 0;
}

static void finish_setup(int result, const void *reply, void *userdata) {
    _cleanup_free_ PendingSetup *pending = userdata;
    DrillSetup setup = {0};

    if (result >= 0)
        result = start_on_decoys(pending, reply, &setup);
    call_finish(pending->call, result, &setup);
}

int drill_set_up(NodeRequests *requests, const DrillRequest *request, PendingCall *call) {
    _cleanup_free_ PendingSetup *pending = new0(PendingSetup);
    Node *node;
    int r;

    r = drill_choose_node(requests->hub->fleet, call->caller, request, &node, call->error);
    if (r < 0)
        return r;

    *pending = (PendingSetup){
        .hub = requests->hub,
        .request = *request,
        .call = call,
        .node_call = {.caller = call->caller, .error = call->error, .finish = finish_setup, .userdata = pending},
    };
    pending->request.node = node->name;
    r = send_request(requests, node->name, NODE_REQUEST__KIND__START_DECOYS, &pending->node_call);
    if (r < 0)
        return r;

    TAKE_PTR(pending);
    return 0;
}

int drill_read_decoys(NodeRequests *requests, const Incident *drill, PendingCall *call) {
    return send_request(requests, drill->drill_node, NODE_REQUEST__KIND__READ_DECOYS, call);
}

int drill_probe_jail(NodeRequests *requests, const Incident *drill, PendingCall *call) {
    return send_request(requests, drill->drill_node, NODE_REQUEST__KIND__PROBE_JAIL, call);
}

int drill_tear_down(NodeRequests *requests, const Caller *caller, Incident *drill, const char *summary,
                    const json_t *result, Error *error) {
    int r;

    r = drill_end(requests->hub->fleet, caller, drill, summary, result, error);
    if (r < 0)
        return r;

    send_request(requests, drill->drill_node, NODE_REQUEST__KIND__STOP_DECOYS, NULL);
    return 0;
}
