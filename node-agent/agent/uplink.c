#include "node-agent/agent/uplink.h"

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/link/dial.h"
#include "node-agent/agent/desired.h"
#include "node-agent/agent/relay.h"

#define RECONNECT_USEC_MAX USEC_PER_MINUTE

static usec_t silence_usec(const Uplink *uplink) {
    return SILENT_HEARTBEATS * uplink->heartbeat_usec;
}

/* The search comes at half the silence, so that a new leader is found before it counts this node as silent. */
static void postpone_search(Uplink *uplink) {
    uplink->search_usec = now_monotonic() + silence_usec(uplink) / 2;
}

static bool send_message(Uplink *uplink, ToCoordinator *message) {
    _cleanup_buffer_ Buffer bytes = {0};

    message->protocol = LINK_PROTOCOL;
    message->fleet = uplink->identity->fleet.hex;
    message->epoch = uplink->identity->epoch;
    message->instance = uplink->instance;
    message->sequence = ++uplink->sequence;
    message->clock_usec = now_monotonic();

    bytes = message_pack(message);
    return uplink->socket.socket && zmq_socket_send(&uplink->socket, bytes.data, bytes.size) >= 0;
}

static bool send_report(const Report *report, void *userdata) {
    ToCoordinator message = TO_COORDINATOR__INIT;

    message.report = (Report *)report;
    return send_message(userdata, &message);
}

static bool send_own_relay(const Relay *relay, void *userdata) {
    ToCoordinator message = TO_COORDINATOR__INIT;

    message.relay = (Relay *)relay;
    return send_message(userdata, &message);
}

static bool send_relay(const Relay *relay, void *userdata) {
    return edge_links_send_reply(&((Uplink *)userdata)->edges, relay);
}

static void take_relay(const Relay *relay, void *userdata) {
    relay_take(((Uplink *)userdata)->reconciler, relay);
}

static bool send_parcel(const char *edge, const Parcel *parcel, void *userdata) {
    ToCoordinator message = TO_COORDINATOR__INIT;
    Uplink *uplink = userdata;

    message.parcel = (Parcel *)parcel;
    return isempty(edge) ? send_message(uplink, &message) : edge_links_send_parcel(&uplink->edges, edge, parcel);
}

static void take_parcel(const Parcel *parcel, void *userdata) {
    relocations_take_parcel(&((Uplink *)userdata)->relocations, parcel);
}

static void send_relocation(const RelocationReport *report, void *userdata) {
    ToCoordinator message = TO_COORDINATOR__INIT;

    message.relocation = (RelocationReport *)report;
    send_message(userdata, &message);
}

static void advance_relocations(void *userdata) {
    relocations_advance(&((Uplink *)userdata)->relocations);
}

static void send_reply(const NodeReply *reply, void *userdata) {
    ToCoordinator message = TO_COORDINATOR__INIT;

    message.answer = (NodeReply *)reply;
    send_message(userdata, &message);
}

static bool send_traffic(const Traffic *traffic, void *userdata) {
    ToCoordinator message = TO_COORDINATOR__INIT;
    Uplink *uplink = userdata;

    /* A traffic report is sent only once, so it is held back if even one heartbeat went unanswered. */
    message.traffic = (Traffic *)traffic;
    return traffic ? send_message(uplink, &message)
                   : uplink->in_touch && now_monotonic() < uplink->heard_usec + 3 * uplink->heartbeat_usec / 2;
}

static int check_sender(Uplink *uplink, const ToNode *message, Error *error) {
    Identity newer = *uplink->identity;
    int r;

    if (!message)
        return error_set(error, -EBADMSG, "it is not a link message");
    if (!isempty(message->refusal))
        return error_set(error, -EACCES, "it refuses this node: %s", message->refusal);
    if (message->protocol != LINK_PROTOCOL)
        return error_set(error, -EPROTO, "it speaks protocol %u, and this agent speaks %d", message->protocol,
                         LINK_PROTOCOL);
    if (!streq(message->fleet, newer.fleet.hex))
        return error_set(error, -EPROTO, "it is for fleet %.32s, and this node is in %s", message->fleet,
                         newer.fleet.hex);
    if (message->epoch < newer.epoch || message->epoch > INT64_MAX)
        return error_set(error, -ESTALE, "it has epoch %" PRIu64 ", and this node has obeyed %" PRIu64, message->epoch,
                         newer.epoch);
    if (message->epoch == newer.epoch)
        return 0;

    /* The epoch rises each time a coordinator starts. It is saved before any order from that epoch is obeyed. */
    newer.epoch = message->epoch;
    r = identity_replace(uplink->identity, &newer, error);
    if (r < 0)
        return r;

    uplink->reconciler->generation = 0;
    return 0;
}

static int take_message(Uplink *uplink, const ToNode *message, Error *error) {
    int r;

    r = check_sender(uplink, message, error);
    if (r < 0)
        return r;

    if (!TAKE_VALUE(uplink->in_touch, true))
        log_info("in touch with the coordinator at %s", uplink->endpoint);
    vms_set_epoch(&uplink->reconciler->host.vms, message->epoch);
    uplink->reconnects = 0;
    uplink->has_extended_wait = false;
    if (message->heartbeat_usec > 0)
        uplink->heartbeat_usec = link_clamp_heartbeat(message->heartbeat_usec);
    uplink->heard_usec = now_monotonic();
    uplink->reconnect_usec = uplink->heard_usec + silence_usec(uplink);
    postpone_search(uplink);

    r = message->desired ? desired_take(uplink->reconciler, message->desired, error) : 0;
    if (r < 0)
        return r;

    if (message->keys || message->lease_until_usec > 0)
        broker_control_take_keys(&uplink->reconciler->broker, message->keys, message->lease_until_usec);
    if (message->clearance)
        desired_take_clearance(uplink->reconciler, message->clearance);
    if (message->send_report)
        reconciler_report_all(uplink->reconciler);
    else if (message->send_node_report)
        reconciler_report_node(uplink->reconciler);
    if (message->relay)
        edge_links_take_own_relay(&uplink->edges, message->relay);
    if (message->edges)
        edge_links_take_list(&uplink->edges, message->edges);
    if (message->relocation)
        relocations_take_order(&uplink->relocations, message->relocation);
    if (message->parcel)
        take_parcel(message->parcel, uplink);
    if (message->request)
        node_requests_take(&uplink->requests, message->request);
    if (message->rounds)
        renewal_take_rounds(&uplink->renewal, message->rounds);
    return 0;
}

static void on_message(const void *data, size_t size, void *userdata) {
    _cleanup_message_ ToNode *message = message_unpack(&to_node__descriptor, data, size);
    Uplink *uplink = userdata;
    Error error;

    if (take_message(uplink, message, &error) < 0 && !streq(error.message, uplink->last_complaint)) {
        STRING_COPY(uplink->last_complaint, error.message);
        log_warning("ignoring a message from the coordinator: %s", error.message);
    }
}

static void send_heartbeat_now(void *userdata) {
    watch_arm(&((Uplink *)userdata)->heartbeat, 0);
}

static int connect_socket(Uplink *uplink, Error *error) {
    const Identity *identity = uplink->identity;
    ZmqSocket *socket = &uplink->socket;
    _cleanup_free_ char *address = api_client_address(&identity->keys.api), *host = NULL;
    int r;

    r = url_parse_origin(address, &host, error);
    if (r < 0)
        return r;

    string_replace(&uplink->renewal.address, address);
    free(TAKE_VALUE(uplink->endpoint, xasprintf("tcp://%s:%" PRIu64, host, identity->link_port)));
    uplink->reconnect_usec =
        now_monotonic() + silence_usec(uplink) + backoff_usec(uplink->reconnects++, RECONNECT_USEC_MAX);
    zmq_socket_close(socket);
    r = zmq_socket_open(socket, uplink->event, on_message, uplink, error);
    if (r < 0)
        return r;

    socket->on_room = send_heartbeat_now;
    return link_dial(socket,
                     &(Dialling){
                         .endpoint = uplink->endpoint,
                         .server = &identity->coordinator_key,
                         .secret = &identity->keys.secret,
                         .message_size_max = TO_NODE_SIZE_MAX,
                     },
                     error);
}

static void reconnect(void *userdata) {
    Uplink *uplink = userdata;
    Error error;

    uplink->in_touch = false;
    if (connect_socket(uplink, &error) < 0)
        log_warning("%s", error.message);
    watch_arm(&uplink->heartbeat, 0);
}

static void on_new_link(void *userdata) {
    edge_links_redial(&((Uplink *)userdata)->edges);
    reconnect(userdata);
}

/* After a silence the socket is made anew: a connection can be dead without saying so, a DEALER that was refused never
 * tries again, and the coordinator's key may have changed. */
static void on_heartbeat(void *userdata) {
    Uplink *uplink = userdata;
    Heartbeat heartbeat = reconciler_heartbeat(uplink->reconciler);
    ToCoordinator message = TO_COORDINATOR__INIT;

    if (now_monotonic() > uplink->reconnect_usec) {
        log_warning("no word from the coordinator at %s; sandboxes keep running", uplink->endpoint);
        reconnect(uplink);
        renewal_ask(&uplink->renewal);
    } else if (now_monotonic() > uplink->search_usec && strchr(uplink->identity->keys.api.url, ',')) {
        postpone_search(uplink);
        renewal_ask(&uplink->renewal);
    }

    edge_links_describe(&uplink->edges, &heartbeat);
    message.heartbeat = &heartbeat;
    watch_arm(&uplink->heartbeat, uplink->heartbeat_usec);
    if (send_message(uplink, &message) || !uplink->socket.socket)
        return;

    /* The coordinator has hung up, and all its nodes now queue for a handshake. A new socket would lose this node's
     * place, so wait longer, once. */
    if (uplink->in_touch && !TAKE_VALUE(uplink->has_extended_wait, true))
        uplink->reconnect_usec += backoff_usec(UINT_MAX, 2 * SILENCE_USEC);
}

int uplink_start(Uplink *uplink, sd_event *event, Identity *identity, Reconciler *reconciler, Error *error) {
    *uplink = (Uplink){
        .event = event,
        .identity = identity,
        .reconciler = reconciler,
        .renewal =
            {
                .identity = identity,
                .broker = &reconciler->broker,
                .worker = worker_new(event, 1),
                .on_new_link = on_new_link,
                .userdata = uplink,
            },
        .requests = {.event = event,
                     .reconciler = reconciler,
                     .send_reply = send_reply,
                     .userdata = uplink,
                     .worker = worker_new(event, 1)},
        .edges =
            {
                .event = event,
                .secret = &identity->keys.secret,
                .on_relay = take_relay,
                .on_parcel = take_parcel,
                .send_to_coordinator = send_own_relay,
                .on_change = send_heartbeat_now,
                .userdata = uplink,
            },
        .relocations =
            {
                .event = event,
                .reconciler = reconciler,
                .secret = &identity->keys.secret,
                .send_parcel = send_parcel,
                .send_report = send_relocation,
                .userdata = uplink,
            },
        .heartbeat_usec = HEARTBEAT_INTERVAL_USEC,
    };
    randombytes_buf(&uplink->instance, sizeof(uplink->instance));

    reconciler->rounds = &identity->rounds;
    reconciler->send_report = send_report;
    reconciler->send_relay = send_relay;
    reconciler->send_traffic = send_traffic;
    reconciler->on_pass = advance_relocations;
    reconciler->userdata = uplink;

    edge_links_start(&uplink->edges);
    watch_timer(&uplink->heartbeat, event, on_heartbeat, uplink);
    watch_arm(&uplink->heartbeat, 0);
    return connect_socket(uplink, error);
}
