#include "coordinator/link/admission.h"

#include "lib/base/base64.h"
#include "lib/link/link.h"

#define ZAP_ENDPOINT "inproc://zeromq.zap.01"
#define ZAP_DOMAIN "refit"

/* libzmq's header hides this option among its drafts. */
#define OPTION_ZAP_ENFORCE_DOMAIN 93

enum {
    ZAP_VERSION,
    ZAP_REQUEST_ID,
    ZAP_DOMAIN_NAME,
    ZAP_ADDRESS,
    ZAP_ROUTING_ID,
    ZAP_MECHANISM,
    ZAP_KEY,
    ZAP_FRAME_COUNT
};

static Node *find_node(const Fleet *fleet, const char *key) {
    Node *node = map_get(&fleet->nodes_by_key, key);

    return node ? node : map_get(&fleet->quarantined_by_key, key);
}

static void on_request(ZmqMessage *request, void *userdata) {
    zmq_msg_t *id = &request->frames[MIN(ZAP_REQUEST_ID, request->count - 1)], *key = &request->frames[ZAP_KEY];
    _cleanup_free_ char *name = NULL;
    Admission *admission = userdata;
    bool is_known;

    if (request->count == ZAP_FRAME_COUNT && zmq_msg_size(key) == LINK_KEY_BYTES)
        name = base64_encode(zmq_msg_data(key), LINK_KEY_BYTES);
    is_known = name && find_node(admission->fleet, name);

    /* The user id, which is the key, comes back with every frame that this peer sends. */
    zmq_socket_send(&admission->socket,
                    (ZmqFrame[]){
                        {"1.0", 3},
                        {zmq_msg_data(id), zmq_msg_size(id)},
                        {is_known ? "200" : "400", 3},
                        {"", 0},
                        {is_known ? name : "", is_known ? strlen(name) : 0},
                        {"", 0},
                    },
                    6);
}

int admission_open(Admission *admission, sd_event *event, const Fleet *fleet, Error *error) {
    int r;

    admission->fleet = fleet;
    r = zmq_socket_open(&admission->socket, event, ZMQ_REP, on_request, admission, error);
    if (r < 0)
        return r;

    if (zmq_bind(admission->socket.socket, ZAP_ENDPOINT) < 0)
        return error_set(error, -EIO, "cannot bind the link's key check: %s", zmq_strerror(errno));
    return 0;
}

void admission_guard(ZmqSocket *port) {
    zmq_socket_set(port, ZMQ_ZAP_DOMAIN, ZAP_DOMAIN, strlen(ZAP_DOMAIN));
    zmq_socket_set_int(port, OPTION_ZAP_ENFORCE_DOMAIN, 1);
}

Node *admission_sender(const Admission *admission, zmq_msg_t *frame) {
    const char *key = zmq_msg_gets(frame, "User-Id");

    return key ? find_node(admission->fleet, key) : NULL;
}
