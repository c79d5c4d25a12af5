#include "coordinator/backup/recovery.h"
#include "coordinator/fleet/clock.h"
#include "coordinator/fleet/nodes.h"
#include "coordinator/fleet/policies.h"
#include "coordinator/link/session.h"
#include "coordinator/rollout/slots.h"
#include "coordinator/secrets/holdings.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define BACKLOG_CHECK_USEC (100 * USEC_PER_MSEC)
#define REOPEN_USEC (100 * USEC_PER_MSEC)
#define HEARTBEATS_PER_SECOND 1000
#define RECEIVING_USEC 5 /* what any message costs before it is unpacked */

/* Longer than this after it was replaced, an agent that still talks is not a leftover but a clone. */
#define CLASH_AFTER_USEC (2 * HEARTBEAT_INTERVAL_USEC)

typedef struct Parcel {
    Hub *hub;
    const Session *session;
    Buffer bytes;
} Parcel;

static Buffer pack(const Hub *hub, ToNode *message) {
    message->protocol = LINK_PROTOCOL;
    message->fleet = hub->fleet->identity->fleet;
    message->epoch = hub->fleet->identity->epoch;
    return message_pack(message);
}

/* A leader that wakes from a freeze must renew no lease and clear no drain. */
static bool send_bytes(Hub *hub, const Route *route, const Buffer *bytes) {
    if (!hub->port.socket || !store_is_leading(hub->store) ||
        zmq_socket_send(&hub->port, (ZmqFrame[]){{route->bytes, route->size}, {bytes->data, bytes->size}}, 2) < 0)
        return false;

    backlog_give(&hub->backlog, route->fd, bytes->size);
    return true;
}

static bool hub_send(Hub *hub, const Route *route, ToNode *message) {
    _cleanup_buffer_ Buffer bytes = pack(hub, message);

    return send_bytes(hub, route, &bytes);
}

static void send_parcel(void *userdata) {
    _cleanup_free_ Parcel *parcel = userdata;

    send_bytes(parcel->hub, &parcel->session->route, &parcel->bytes);
    buffer_done(&parcel->bytes);
}

void hub_send_after_commit(Hub *hub, const Session *session, ToNode *message) {
    store_after_commit(hub->store, send_parcel, xmemdup(&(Parcel){hub, session, pack(hub, message)}, sizeof(Parcel)));
}

bool hub_send_at_once(Hub *hub, const Node *node, ToNode *message) {
    return node->session && node_is_enrolled(node) && hub_send(hub, &node->session->route, message);
}

/* One difference may be a message on its way. The same one twice is drift. */
static bool has_drifted(Drift *drift, uint64_t theirs, uint64_t ours) {
    bool again = drift->suspected && drift->digest == theirs;

    *drift = (Drift){theirs != ours && !again, theirs};
    return theirs != ours && again;
}

/* A lease is renewed only on the keys that are current. Any others are replaced. */
static usec_t renew_lease(Hub *hub, Session *session) {
    const Node *node = session->node;

    if (node_holds_current_keys(node))
        return node->holdings.count > 0 ? session->node->clock_usec + hub->lease_usec : 0;

    session->keys_hash = 0;
    news_note_keys(hub, node);
    return 0;
}

static uint64_t desired_digest(const Hub *hub, const Node *node) {
    return hub->staged_hash ^ hub->revoked_hash ^ node->specs_digest;
}

/* A lease must outlast two heartbeats that are lost. */
static usec_t choose_heartbeat(const Hub *hub) {
    return link_clamp_heartbeat(
        MIN(hub->fleet->nodes_by_key.count * USEC_PER_SEC / HEARTBEATS_PER_SECOND, hub->lease_usec / 3));
}

static void take_heartbeat(Hub *hub, Session *session, const Heartbeat *heartbeat, Clock now) {
    Rounds rounds = node_rounds_message(&hub->fleet->identity->rounds);
    Clearance clearance = CLEARANCE__INIT;
    _cleanup_vector_ Vector cleared = {0};
    ToNode answer = TO_NODE__INIT;
    Node *node = session->node;

    node->has_caught_up |=
        heartbeat->desired_digest == desired_digest(hub, node) && heartbeat->report_digest == node->reports_digest;
    session->needs_snapshot |=
        has_drifted(&session->desired_drift, heartbeat->desired_digest, desired_digest(hub, node));
    session->needs_report |=
        has_drifted(&session->report_drift, heartbeat->report_digest ^ heartbeat->node_report_digest,
                    node->reports_digest ^ node->report_hash);
    session->needs_node_report |= node->restored_usec > 0;
    if (session->needs_snapshot || session->needs_report || session->needs_node_report)
        news_note(hub, session);

    node->clock_skew_usec = (int64_t)(heartbeat->time_usec - now.realtime);
    answer.heartbeat_usec = node->heartbeat_usec = choose_heartbeat(hub);
    answer.rounds = &rounds;
    answer.clearance = news_clearance(node, &clearance, &cleared);
    answer.lease_until_usec = renew_lease(hub, session);
    hub_send(hub, &session->route, &answer);
}

static int check_sender(const Hub *hub, const ToCoordinator *message, Error *error) {
    const Identity *identity = hub->fleet->identity;

    if (!message)
        return error_set(error, -EBADMSG, "what it sent is not a link message");
    if (message->protocol != LINK_PROTOCOL)
        return error_set(error, -EPROTO, "it speaks protocol %u, and the coordinator speaks %d", message->protocol,
                         LINK_PROTOCOL);
    if (!streq(message->fleet, identity->fleet))
        return error_set(error, -EPROTO, "it belongs to fleet %.32s, and this is %s", message->fleet, identity->fleet);
    if (message->epoch > identity->epoch)
        return error_set(error, -ESTALE, "it has obeyed epoch %" PRIu64 ", and this coordinator has the older %" PRIu64,
                         message->epoch, identity->epoch);
    return 0;
}

/* An agent that has outlived the last coordinator is most often in step already, and its heartbeat shows that. One that
 * has just started knows no desired state, and has a digest of 0. */
static void greet(Hub *hub, Session *session, const Heartbeat *heartbeat) {
    Node *node = session->node;
    bool knows_all =
        heartbeat && heartbeat->desired_digest != 0 && heartbeat->desired_digest == desired_digest(hub, node);

    log_info("node %s has connected", node->name);
    node->has_caught_up = false;
    session->generation++;
    session->needs_snapshot |= !knows_all;
    session->needs_report |= !knows_all || heartbeat->report_digest != node->reports_digest;
    session->needs_node_report = true;
    news_note(hub, session);
}

/* 1 if the message is the newest from the node's current agent, and 0 if it is a leftover. */
static int follow_agent(Hub *hub, Session *session, const ToCoordinator *message, Clock now, Error *error) {
    Node *node = session->node;

    if (session->generation > 0 && message->instance == session->instance)
        return message->sequence > session->sequence;

    if (session->generation > 0 && message->instance == session->replaced_instance && !node_is_silent(node, now)) {
        if (now.monotonic - session->replaced_usec < CLASH_AFTER_USEC)
            return 0;

        node->clash_usec = now.monotonic;
        return error_set(error, -EEXIST,
                         "two agents use its key; if one host is a clone, empty its state folder and join it anew");
    }

    session->replaced_instance = TAKE_VALUE(session->instance, message->instance);
    session->replaced_usec = now.monotonic;
    greet(hub, session, message->heartbeat);
    return 1;
}

/* Guests decide how much of this there is. So too much is not held against their node, and still raises alarms. */
static int take_traffic(Hub *hub, Session *session, const Traffic *traffic, Clock now, Error *error) {
    bool is_logged = throttle_is_open(&session->traffic_throttle, now.monotonic);

    if (is_logged)
        throttle_charge(&session->traffic_throttle, MIN(traffic->n_lines, TRAFFIC_LINES_MAX),
                        NODE_TRAFFIC_LINES_PER_SECOND, now.monotonic);
    return traffic_take(hub->fleet, session->node, traffic, is_logged, now.realtime, error);
}

static int take_report(Hub *hub, Node *node, const Report *report, Clock now, Error *error) {
    bool is_inventory = report->desired_digest != 0 && report->desired_digest == desired_digest(hub, node);
    int r = node_take_report(hub->fleet, node, report, now.realtime, error);

    if (r < 0)
        return r;

    recovery_take_report(hub->fleet, node, report, is_inventory, now.realtime);
    slots_tend_node(hub->fleet, node, now);
    return 0;
}

static int take_message(Hub *hub, Session *session, const Route *route, const ToCoordinator *message, Clock now,
                        Error *error) {
    int r;

    r = check_sender(hub, message, error);
    if (r >= 0)
        r = follow_agent(hub, session, message, now, error);
    if (r <= 0)
        return r;

    session->route = *route;
    session->sequence = message->sequence;
    session->node->clock_usec = message->clock_usec;
    session->node->heard_usec = now.monotonic;

    r = message->report ? take_report(hub, session->node, message->report, now, error) : 0;
    if (r >= 0 && message->traffic)
        r = take_traffic(hub, session, message->traffic, now, error);
    if (r < 0)
        return r;

    if (message->heartbeat)
        take_heartbeat(hub, session, message->heartbeat, now);
    if (message->relay || message->answer)
        hub->on_reply(session->node, message, hub->userdata);
    return 0;
}

/* Unpacking is charged by the time that it takes, since a message's size says little of that. */
static int unpack(Session *session, ZmqMessage *frames, Clock now, ToCoordinator **ret, Error *error) {
    zmq_msg_t *payload = &frames->frames[frames->count - 1];

    if (!throttle_is_open(&session->reading_throttle, now.monotonic))
        return error_set(error, -EBUSY, "its messages take more than the limit of %d ms a second to read",
                         NODE_READING_MSEC_PER_SECOND);

    *ret = frames->count == 2
               ? message_unpack(&to_coordinator__descriptor, zmq_msg_data(payload), zmq_msg_size(payload))
               : NULL;
    throttle_charge(&session->reading_throttle, RECEIVING_USEC + now_monotonic() - now.monotonic,
                    NODE_READING_MSEC_PER_SECOND * USEC_PER_MSEC, now.monotonic);
    return 0;
}

/* What guests cause, which is relays and traffic, must not crowd out what the node says itself. */
static uint64_t count_work(const ToCoordinator *message, size_t size) {
    const Report *report = message ? message->report : NULL;

    if (message && !report && !message->heartbeat && (message->relay || message->answer || message->traffic))
        return 0;
    return 1 + size / KIB + (report ? 1 + report->n_sandboxes + report->n_strays : 0);
}

static int take_frames(Hub *hub, Session *session, const Route *route, ZmqMessage *frames, Clock now, Error *error) {
    _cleanup_message_ ToCoordinator *message = NULL;
    bool needed_snapshot = session->needs_snapshot;
    uint64_t work;
    int r;

    r = unpack(session, frames, now, &message, error);
    if (r != 0)
        return r;

    work = count_work(message, zmq_msg_size(&frames->frames[frames->count - 1]));
    if ((work > 0 || !message || message->instance != session->instance) &&
        !throttle_is_open(&session->throttle, now.monotonic))
        return error_set(error, -EBUSY, "it sends more than the limit of %d messages, reports and KiB a second",
                         NODE_WORK_PER_SECOND);

    r = take_message(hub, session, route, message, now, error);
    work += session->needs_snapshot && !needed_snapshot ? 1 + session->node->sandboxes.count : 0;
    throttle_charge(&session->throttle, work, NODE_WORK_PER_SECOND, now.monotonic);
    return r;
}

/* A node in quarantine is not believed, so nothing that it sends is read. It may have been away when it was shut out,
 * or have missed that message, so it is told again for as long as it keeps calling. */
static void repeat_quarantine(Hub *hub, Session *session, const Route *route, Clock now) {
    if (session->refused_usec > 0 && now.monotonic - session->refused_usec < HEARTBEAT_INTERVAL_USEC)
        return;

    session->refused_usec = now.monotonic;
    session->route = *route;
    session->needs_snapshot = true;
    session->has_ended = false;
    news_note(hub, session);
}

/* A node that floods is not answered in kind. */
static void refuse(Hub *hub, Session *session, const Route *route, Error *error, bool is_flooding, Clock now) {
    ToNode refusal = TO_NODE__INIT;

    refusal.refusal = text_disarm(error->message);
    if (!is_flooding || now.monotonic - session->refused_usec > USEC_PER_SEC) {
        session->refused_usec = is_flooding ? now.monotonic : session->refused_usec;
        hub_send(hub, route, &refusal);
    }

    if (session->complained_usec == 0 || now.monotonic - session->complained_usec > SILENCE_USEC) {
        session->complained_usec = now.monotonic;
        log_warning("ignoring a message from node %s: %s", session->node->name, error->message);
    }
}

static void on_message(ZmqMessage *frames, void *userdata) {
    Route route = {.size = (uint8_t)MIN(zmq_msg_size(&frames->frames[0]), ROUTE_SIZE_MAX)};
    Clock now = clock_now();
    Hub *hub = userdata;
    Error error;
    int r;

    /* The routing id is the peer's own choice. It says where to answer, never who is asking. */
    Node *node = gate_sender(&hub->gate, &frames->frames[frames->count - 1]);

    route.fd = backlog_take(&hub->backlog, frames);
    if (!node)
        return;

    if (!node->session) {
        node->session = new0(Session);
        *node->session = (Session){node, .route.fd = -1};
    }

    memcpy(route.bytes, zmq_msg_data(&frames->frames[0]), route.size);
    if (node->service == NODE_QUARANTINED) {
        repeat_quarantine(hub, node->session, &route, now);
        return;
    }

    r = take_frames(hub, node->session, &route, frames, now, &error);
    if (r < 0)
        refuse(hub, node->session, &route, &error, r == -EBUSY, now);
}

static void check_backlog(void *userdata) {
    Hub *hub = userdata;

    backlog_check(&hub->backlog, LINK_BACKLOG_MAX + hub->fleet->nodes_by_key.count * LINK_BACKLOG_PER_NODE);
}

static int open_port(Hub *hub, Error *error) {
    const Address *address = &hub->address;
    bool is_v6 = address->any.sa_family == AF_INET6;
    _cleanup_free_ char *endpoint = xasprintf(is_v6 ? "tcp://[%s]:%u" : "tcp://%s:%u", address->host, address->port);
    int r;

    r = zmq_socket_open(&hub->port, hub->event, ZMQ_ROUTER, on_message, hub, error);
    if (r < 0)
        return r;

    gate_guard(&hub->port);
    link_set_limits(&hub->port, TO_COORDINATOR_SIZE_MAX);
    zmq_socket_set_int(&hub->port, ZMQ_CURVE_SERVER, 1);
    zmq_socket_set(&hub->port, ZMQ_CURVE_SECRETKEY, &hub->secret_key, sizeof(LinkKey));
    zmq_socket_set_int(&hub->port, ZMQ_ROUTER_MANDATORY, 1);
    zmq_socket_set_int(&hub->port, ZMQ_BACKLOG, SOMAXCONN);
    zmq_socket_set_int(&hub->port, ZMQ_IPV6, is_v6);
    if (zmq_bind(hub->port.socket, endpoint) < 0)
        return error_set(error, -EIO, "cannot listen on %s, port %u: %s", address->host, address->port,
                         zmq_strerror(errno));
    return 0;
}

/* libzmq lets go of the port a moment after it is closed. */
static void reopen_port(void *userdata) {
    Hub *hub = userdata;

    zmq_socket_close(&hub->port);
    if (open_port(hub, NULL) < 0)
        watch_arm(&hub->reopening, REOPEN_USEC);
}

void hub_change_key(Hub *hub, const LinkKey *secret_key) {
    if (memcmp(&hub->secret_key, secret_key, sizeof(LinkKey)) != 0)
        watch_arm(&hub->reopening, REOPEN_USEC);
    hub->secret_key = *secret_key;
}

int hub_listen(Hub *hub, sd_event *event, const Address *address, const LinkKey *secret_key, Error *error) {
    hub->event = event;
    hub->address = *address;
    hub->secret_key = *secret_key;
    hub->backlog.port = address->port;
    watch_every(&hub->backlog_tick, event, BACKLOG_CHECK_USEC, check_backlog, hub);
    watch_timer(&hub->reopening, event, reopen_port, hub);
    return gate_open(&hub->gate, event, hub->fleet, error) ?: open_port(hub, error);
}

void hub_start(Hub *hub) {
    news_start(hub);
    MAP_FOREACH(Node, node, &hub->fleet->nodes) {
        node->heard_usec = now_monotonic();
        node->heartbeat_usec = choose_heartbeat(hub);
    }
}
