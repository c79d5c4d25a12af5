#include "coordinator/link/inbox.h"

#include "coordinator/fleet/node-reports.h"
#include "coordinator/fleet/traffic.h"
#include "coordinator/incident/recovery.h"
#include "coordinator/link/updates.h"
#include "coordinator/rollout/slots.h"
#include "coordinator/secrets/holdings.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define HEARTBEATS_PER_SECOND 1000
#define RECEIVING_USEC 5 /* what any message costs before it is unpacked */

/* Longer than this after it was replaced, an agent that still talks is not a leftover but a clone. */
#define CLASH_AFTER_USEC (2 * HEARTBEAT_INTERVAL_USEC)

/* One difference may be a message on its way. It is drift if the node then stays as it was, or if the difference does:
 * digests are sums by XOR, so that shows even while the node's other sandboxes change. */
static bool has_drifted(Drift *drift, uint64_t theirs, uint64_t ours) {
    uint64_t difference = theirs ^ ours;
    bool again =
        difference != 0 && drift->difference != 0 && (theirs == drift->theirs || difference == drift->difference);

    *drift = (Drift){.theirs = theirs, .difference = again ? 0 : difference};
    return again;
}

/* A lease is renewed only on the keys that are current. Any others are replaced. */
static usec_t renew_lease(Hub *hub, Peer *peer) {
    const Node *node = peer->node;

    if (node_holds_current_keys(node))
        return node->holdings.count > 0 ? peer->node->clock_usec + hub->lease_usec : 0;

    peer->keys_hash = 0;
    updates_note_keys(hub, node);
    return 0;
}

static uint64_t desired_digest(const Hub *hub, const Node *node) {
    return hub->staged_hash ^ hub->revoked_hash ^ node->specs_digest;
}

/* A lease must outlast two heartbeats that are lost. */
usec_t inbox_choose_heartbeat(const Hub *hub) {
    return link_clamp_heartbeat(
        MIN(hub->fleet->nodes_by_key.count * USEC_PER_SEC / HEARTBEATS_PER_SECOND, hub->lease_usec / 3));
}

static void take_heartbeat(Hub *hub, Peer *peer, const Heartbeat *heartbeat, Clock now) {
    Rounds rounds = node_rounds_message(&hub->fleet->identity->rounds);
    Clearance clearance = CLEARANCE__INIT;
    _cleanup_vector_ Vector cleared = {0};
    _cleanup_message_ EdgeList *edges = edges_take_heartbeat(hub->edges, peer->node, heartbeat);
    ToNode answer = TO_NODE__INIT;
    Node *node = peer->node;

    node->has_caught_up |=
        heartbeat->desired_digest == desired_digest(hub, node) && heartbeat->report_digest == node->reports_digest;
    peer->needs_snapshot |= has_drifted(&peer->desired_drift, heartbeat->desired_digest, desired_digest(hub, node));
    peer->needs_report |= has_drifted(&peer->report_drift, heartbeat->report_digest ^ heartbeat->node_report_digest,
                                      node->reports_digest ^ node->report_hash);
    peer->needs_node_report |= node->restored_usec > 0;
    if (peer->needs_snapshot || peer->needs_report || peer->needs_node_report)
        updates_note_peer(hub, peer);

    node->clock_skew_usec = (int64_t)(heartbeat->time_usec - now.realtime);
    answer.heartbeat_usec = node->heartbeat_usec = inbox_choose_heartbeat(hub);
    answer.rounds = &rounds;
    answer.edges = edges;
    answer.clearance = updates_clearance(node, &clearance, &cleared);
    answer.lease_until_usec = renew_lease(hub, peer);
    hub_send(hub, &peer->path, &answer);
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
static void greet(Hub *hub, Peer *peer, const Heartbeat *heartbeat) {
    Node *node = peer->node;
    bool knows_all =
        heartbeat && heartbeat->desired_digest != 0 && heartbeat->desired_digest == desired_digest(hub, node);

    log_info("node %s has connected", node->name);
    node->has_caught_up = false;
    peer->generation++;
    peer->needs_snapshot |= !knows_all;
    peer->needs_report |= !knows_all || heartbeat->report_digest != node->reports_digest;
    peer->needs_node_report = true;
    updates_note_peer(hub, peer);
}

/* 1 if the message is the newest from the node's current agent, and 0 if it is a leftover. */
static int follow_agent(Hub *hub, Peer *peer, const ToCoordinator *message, Clock now, Error *error) {
    Node *node = peer->node;

    if (peer->generation > 0 && message->instance == peer->instance)
        return message->sequence > peer->sequence;

    if (peer->generation > 0 && message->instance == peer->replaced_instance && !node_is_silent(node, now)) {
        if (now.monotonic - peer->replaced_usec < CLASH_AFTER_USEC)
            return 0;

        node->clash_usec = now.monotonic;
        return error_set(error, -EEXIST,
                         "two agents use its key; if one host is a clone, empty its state folder and join it anew");
    }

    peer->replaced_instance = TAKE_VALUE(peer->instance, message->instance);
    peer->replaced_usec = now.monotonic;
    greet(hub, peer, message->heartbeat);
    return 1;
}

/* Guests cause this traffic, so an excess does not count against their node. It is not logged, but still raises alarms.
 */
static int take_traffic(Hub *hub, Peer *peer, const Traffic *traffic, Clock now, Error *error) {
    bool is_logged = throttle_is_open(&peer->traffic_throttle, now.monotonic);

    if (is_logged)
        throttle_charge(&peer->traffic_throttle, MIN(traffic->n_lines, TRAFFIC_LINES_MAX),
                        NODE_TRAFFIC_LINES_PER_SECOND, now.monotonic);
    return traffic_take(hub->fleet, peer->node, traffic, is_logged, now.realtime, error);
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

static int take_message(Hub *hub, Peer *peer, const ReturnPath *path, const ToCoordinator *message, Clock now,
                        Error *error) {
    int r;

    r = check_sender(hub, message, error);
    if (r < 0)
        return r;

    r = follow_agent(hub, peer, message, now, error);
    if (r <= 0)
        return r;

    peer->path = *path;
    peer->sequence = message->sequence;
    peer->node->clock_usec = message->clock_usec;
    peer->node->heard_usec = now.monotonic;

    if (message->report) {
        r = take_report(hub, peer->node, message->report, now, error);
        if (r < 0)
            return r;
    }
    if (message->traffic) {
        r = take_traffic(hub, peer, message->traffic, now, error);
        if (r < 0)
            return r;
    }

    if (message->heartbeat)
        take_heartbeat(hub, peer, message->heartbeat, now);
    if (message->relay || message->answer || message->parcel || message->relocation)
        hub->on_reply(peer->node, message, hub->userdata);
    return 0;
}

/* Unpacking is charged by the time that it takes, since a message's size says little of that. */
static int unpack(Peer *peer, const PortMessage *packed, Clock now, ToCoordinator **ret, Error *error) {
    if (!throttle_is_open(&peer->reading_throttle, now.monotonic))
        return error_set(error, -EBUSY, "its messages take more than the limit of %d ms a second to read",
                         NODE_READING_MSEC_PER_SECOND);

    *ret = message_unpack(&to_coordinator__descriptor, packed->data, packed->size);
    throttle_charge(&peer->reading_throttle, RECEIVING_USEC + now_monotonic() - now.monotonic,
                    NODE_READING_MSEC_PER_SECOND * USEC_PER_MSEC, now.monotonic);
    return 0;
}

/* What guests cause, which is relays and traffic, must not crowd out what the node says itself. */
static uint64_t count_work(const ToCoordinator *message, size_t size) {
    const Report *report = message ? message->report : NULL;

    if (message && !report && !message->heartbeat &&
        (message->relay || message->answer || message->traffic || message->parcel))
        return 0;
    return 1 + size / KIB + (report ? 1 + report->n_sandboxes + report->n_strays : 0);
}

static int take_packed(Hub *hub, Peer *peer, const PortMessage *packed, Clock now, Error *error) {
    _cleanup_message_ ToCoordinator *message = NULL;
    bool needed_snapshot = peer->needs_snapshot;
    uint64_t work;
    int r;

    r = unpack(peer, packed, now, &message, error);
    if (r < 0)
        return r;

    work = count_work(message, packed->size);
    if ((work > 0 || !message || message->instance != peer->instance) &&
        !throttle_is_open(&peer->throttle, now.monotonic))
        return error_set(error, -EBUSY, "it sends more than the limit of %d messages, reports and KiB a second",
                         NODE_WORK_PER_SECOND);

    r = take_message(hub, peer, &packed->path, message, now, error);
    work += peer->needs_snapshot && !needed_snapshot ? 1 + peer->node->sandboxes.count : 0;
    throttle_charge(&peer->throttle, work, NODE_WORK_PER_SECOND, now.monotonic);
    return r;
}

/* A node in quarantine is not believed, so nothing that it sends is read. It may have been away when it was shut out,
 * or have missed that message, so it is told again for as long as it keeps calling. */
static void repeat_quarantine(Hub *hub, Peer *peer, const ReturnPath *path, Clock now) {
    if (peer->refused_usec > 0 && now.monotonic - peer->refused_usec < HEARTBEAT_INTERVAL_USEC)
        return;

    peer->refused_usec = now.monotonic;
    peer->path = *path;
    peer->needs_snapshot = true;
    peer->has_ended = false;
    updates_note_peer(hub, peer);
}

/* A node that floods is not answered in kind. */
static void refuse(Hub *hub, Peer *peer, const ReturnPath *path, Error *error, bool is_flooding, Clock now) {
    ToNode refusal = TO_NODE__INIT;

    refusal.refusal = text_disarm(error->message);
    if (!is_flooding || now.monotonic - peer->refused_usec > USEC_PER_SEC) {
        peer->refused_usec = is_flooding ? now.monotonic : peer->refused_usec;
        hub_send(hub, path, &refusal);
    }

    if (peer->complained_usec == 0 || now.monotonic - peer->complained_usec > SILENCE_USEC) {
        peer->complained_usec = now.monotonic;
        log_warning("ignoring a message from node %s: %s", peer->node->name, error->message);
    }
}

void inbox_take_message(const PortMessage *packed, void *userdata) {
    Hub *hub = userdata;
    Node *node = hub_find_node(hub, packed->sender);
    Clock now = clock_now();
    Error error;
    int r;

    if (!node)
        return;

    if (!node->peer) {
        node->peer = new0(Peer);
        *node->peer = (Peer){.node = node};
    }

    if (node->service == NODE_QUARANTINED) {
        repeat_quarantine(hub, node->peer, &packed->path, now);
        return;
    }

    r = take_packed(hub, node->peer, packed, now, &error);
    if (r < 0)
        refuse(hub, node->peer, &packed->path, &error, r == -EBUSY, now);
}
