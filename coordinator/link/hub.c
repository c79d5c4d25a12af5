#include "coordinator/link/hub.h"

typedef struct QueuedMessage {
    Hub *hub;
    const Peer *peer;
    Buffer bytes;
} QueuedMessage;

static Buffer pack(const Hub *hub, ToNode *message) {
    message->protocol = LINK_PROTOCOL;
    message->fleet = hub->fleet->identity->fleet;
    message->epoch = hub->fleet->identity->epoch;
    return message_pack(message);
}

/* A leader that wakes from a freeze must renew no lease and clear no drain. */
static bool send_bytes(Hub *hub, const ReturnPath *path, const Buffer *bytes) {
    return store_is_leading(hub->store) && port_send(&hub->port, *path, bytes->data, bytes->size);
}

bool hub_send(Hub *hub, const ReturnPath *path, ToNode *message) {
    _cleanup_buffer_ Buffer bytes = pack(hub, message);

    return send_bytes(hub, path, &bytes);
}

static void send_queued(void *userdata) {
    _cleanup_free_ QueuedMessage *queued = userdata;

    send_bytes(queued->hub, &queued->peer->path, &queued->bytes);
    buffer_done(&queued->bytes);
}

void hub_send_after_commit(Hub *hub, const Peer *peer, ToNode *message) {
    QueuedMessage *queued = new0(QueuedMessage);

    *queued = (QueuedMessage){.hub = hub, .peer = peer, .bytes = pack(hub, message)};
    store_after_commit(hub->store, send_queued, queued);
}

bool hub_send_at_once(Hub *hub, const Node *node, ToNode *message) {
    return node->peer && node_is_enrolled(node) && hub_send(hub, &node->peer->path, message);
}

Node *hub_find_node(const Hub *hub, const char *key) {
    Node *node = map_get(&hub->fleet->nodes_by_key, key);

    return node ? node : map_get(&hub->fleet->quarantined_by_key, key);
}

void hub_send_edges(Hub *hub) {
    _cleanup_message_ EdgeList *edges = edges_list(hub->edges);

    MAP_FOREACH(const Node, node, &hub->fleet->nodes) {
        ToNode message = TO_NODE__INIT;

        message.edges = edges;
        hub_send_at_once(hub, node, &message);
    }
}
