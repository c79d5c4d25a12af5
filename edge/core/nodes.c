#include "edge/core/nodes.h"

#include "lib/base/text.h"

typedef struct Node {
    char key[LINK_KEY_TEXT_SIZE];
    ReturnPath path;
    usec_t heard_usec;
} Node;

static bool send_message(Nodes *nodes, const Node *node, const EdgeMessage *message) {
    _cleanup_buffer_ Buffer bytes = message_pack(message);

    return node && port_send(&nodes->port, node->path, bytes.data, bytes.size);
}

bool nodes_send_relay(const char *key, Relay *relay, void *nodes) {
    EdgeMessage message = EDGE_MESSAGE__INIT;

    message.relay = relay;
    return send_message(nodes, map_get(&((Nodes *)nodes)->all, key), &message);
}

bool nodes_have(const Nodes *nodes, const char *key) {
    return map_get(&nodes->all, key);
}

/* The addressee checks that the sender is the one that the coordinator has named. */
static void pass_parcel(Nodes *nodes, Node *sender, const Parcel *parcel) {
    EdgeMessage message = EDGE_MESSAGE__INIT;
    Parcel stamped = PARCEL__INIT;

    stamped.peer = sender->key;
    stamped.contents = parcel->contents;
    message.parcel = &stamped;
    if (send_message(nodes, map_get(&nodes->all, parcel->peer), &message))
        nodes->parcel_bytes += parcel->contents.len;
}

static Node *find_node(Nodes *nodes, const char *key) {
    Node *node = map_get(&nodes->all, key);

    if (!node && nodes->all.count < EDGE_NODES_MAX) {
        node = new0(Node);
        STRING_COPY(node->key, key);
        map_put(&nodes->all, node->key, node);
    }
    return node;
}

static void on_message(const PortMessage *packed, void *userdata) {
    Nodes *nodes = userdata;
    _cleanup_message_ EdgeMessage *message = message_unpack(&edge_message__descriptor, packed->data, packed->size);
    Node *node = message ? find_node(nodes, packed->sender) : NULL;
    bool is_new_connection;

    if (!node)
        return;

    is_new_connection = TAKE_VALUE(node->path, packed->path).serial != packed->path.serial;
    node->heard_usec = now_monotonic();
    if (is_new_connection)
        tasks_note_node(nodes->tasks, node->key, true);

    if (message->relay)
        tasks_take_relay(nodes->tasks, node->key, message->relay);
    else if (message->parcel)
        pass_parcel(nodes, node, message->parcel);
    else
        send_message(nodes, node, &(EdgeMessage)EDGE_MESSAGE__INIT);
}

static void forget_silent(void *userdata) {
    Nodes *nodes = userdata;
    usec_t now = now_monotonic();

    /* Backwards, because the last entry takes the place of one that is removed. */
    for (size_t i = nodes->all.count; i-- > 0;) {
        Node *node = nodes->all.entries[i].value;

        if (now > node->heard_usec + EDGE_SILENCE_USEC) {
            tasks_note_node(nodes->tasks, node->key, false);
            free(map_remove(&nodes->all, node->key));
        }
    }
}

static bool admits(const char *key, void *userdata) {
    const Nodes *nodes = userdata;

    return nodes->port.peers.count < EDGE_NODES_MAX || nodes_have(nodes, key);
}

int nodes_listen(Nodes *nodes, sd_event *event, const Address *address, const LinkKey *secret, Error *error) {
    int r;

    nodes->port = (Port){
        .server = {.message_size_max = EDGE_MESSAGE_SIZE_MAX, .admits = admits, .userdata = nodes},
        .on_message = on_message,
        .node_count = &nodes->all.count,
    };
    r = port_open(&nodes->port, address, secret, error);
    if (r < 0)
        return r;

    port_start(&nodes->port, event);
    watch_every(&nodes->tick, event, USEC_PER_SEC, forget_silent, nodes);
    return 0;
}
