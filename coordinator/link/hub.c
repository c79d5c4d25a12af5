#include "coordinator/link/hub.h"

#include "common/log.h"
#include "common/text.h"
#include "coordinator/fleet/channels.h"
#include "coordinator/fleet/clock.h"
#include "coordinator/fleet/containment.h"
#include "coordinator/fleet/nodes.h"
#include "coordinator/fleet/policies.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/rollout/slots.h"
#include "coordinator/secrets/delivery.h"
#include "coordinator/secrets/holdings.h"

#define ROUTE_SIZE_MAX 255
#define REOPEN_USEC (100 * USEC_PER_MSEC)

/* Longer than this after it was replaced, an agent that still talks is not a leftover but a clone. */
#define CLASH_AFTER_USEC (2 * HEARTBEAT_INTERVAL_USEC)

typedef struct Route {
    uint8_t bytes[ROUTE_SIZE_MAX];
    size_t size;
} Route;

typedef struct Drift {
    bool suspected;
    uint64_t digest;
} Drift;

typedef struct Session {
    Node *node;
    Route route;
    uint64_t instance, sequence;
    uint64_t replaced_instance;
    usec_t replaced_usec, complained_usec;
    Drift desired_drift, report_drift;
    uint64_t keys_hash; /* of those that it was last sent */

    /* The news that it has not been sent. */
    uint64_t generation;
    Vector changed, forgotten; /* sandbox ids */
    bool needs_snapshot, needs_report, has_news;
    bool has_ended; /* its node is shut out, and has had its last message */
} Session;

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
    return hub->port.socket && store_is_leading(hub->store) &&
           zmq_socket_send(&hub->port, (ZmqFrame[]){{route->bytes, route->size}, {bytes->data, bytes->size}}, 2) >= 0;
}

static bool send_now(Hub *hub, const Route *route, ToNode *message) {
    _cleanup_buffer_ Buffer bytes = pack(hub, message);

    return send_bytes(hub, route, &bytes);
}

static void send_parcel(void *userdata) {
    _cleanup_free_ Parcel *parcel = userdata;

    send_bytes(parcel->hub, &parcel->session->route, &parcel->bytes);
    buffer_done(&parcel->bytes);
}

bool hub_send_at_once(Hub *hub, const Node *node, ToNode *message) {
    return node->session && node_is_enrolled(node) && send_now(hub, &node->session->route, message);
}

static void note_news(Hub *hub, Session *session) {
    if (!TAKE_VALUE(session->has_news, true))
        vector_push(&hub->sessions_with_news, session);
    hub->on_wants_flush(hub->userdata);
}

static void note_sandbox(Hub *hub, Change change, Sandbox *sandbox) {
    Session *session = ((const Node *)map_get(&hub->fleet->nodes, sandbox->node))->session;
    SandboxSpec spec = sandbox_spec(sandbox);
    uint64_t hash = link_hash_message(&spec);

    if ((TAKE_VALUE(sandbox->spec_hash, hash) == hash && change == CHANGE_SAVED) || !session)
        return;

    if (change == CHANGE_DELETED || !strings_contain(&session->changed, sandbox->id))
        strings_add(change == CHANGE_DELETED ? &session->forgotten : &session->changed, sandbox->id);
    note_news(hub, session);
}

static void note_news_for_all(Hub *hub) {
    MAP_FOREACH(Node, node, &hub->fleet->nodes)
        if (node->session)
            note_news(hub, node->session);
}

static void note_keys(Hub *hub, const Node *node) {
    if (node->session && node->session->keys_hash != delivery_hash(node))
        note_news(hub, node->session);
}

static SignedRevocation revocation_message(const Revocation *revocation) {
    SignedRevocation message = SIGNED_REVOCATION__INIT;

    message.kernel = revocation->kernel;
    message.signature = revocation->signature;
    return message;
}

/* They are few and seldom change, so they travel only in snapshots. */
static void note_revocations(Hub *hub) {
    hub->revoked_hash = 0;
    MAP_FOREACH(const Revocation, revocation, &hub->fleet->revocations) {
        SignedRevocation message = revocation_message(revocation);

        hub->revoked_hash ^= link_hash_message(&message);
    }

    MAP_FOREACH(Node, node, &hub->fleet->nodes)
        if (node->session) {
            node->session->needs_snapshot = true;
            note_news(hub, node->session);
        }
}

static void note_kernel(Hub *hub) {
    MAP_FOREACH(Node, node, &hub->fleet->nodes)
        if (node->session && TAKE_VALUE(node->has_unknown_kernel, false)) {
            node->session->needs_report = true;
            note_news(hub, node->session);
        }
}

void hub_note(Hub *hub, Change change, RecordKind kind, void *record) {
    if (kind == RECORD_SANDBOX) {
        note_sandbox(hub, change, record);
        note_keys(hub, map_get(&hub->fleet->nodes, ((const Sandbox *)record)->node));
    } else if (kind == RECORD_NODE)
        note_keys(hub, record);
    else if (kind == RECORD_KERNEL)
        note_kernel(hub);
    else if (kind == RECORD_ROTATION)
        note_news_for_all(hub);
    else if (kind == RECORD_REVOCATION)
        note_revocations(hub);
    else if (kind == RECORD_SECRET)
        MAP_FOREACH(const Holding, holding, &((const Secret *)record)->holdings)
            note_keys(hub, holding->node);

    hub->staged_may_have_changed |= kind == RECORD_CHANNEL || kind == RECORD_ROLLOUT || kind == RECORD_REVOCATION;
}

static void update_staged_kernels(Hub *hub) {
    _cleanup_vector_ Vector digests = channels_kernels_to_stage(hub->fleet);
    const char *kernel = channel_boot_kernel(map_get(&hub->fleet->channels, DEFAULT_CHANNEL));
    const char *spare = kernel_is_usable(hub->fleet, kernel) ? kernel : "";
    uint64_t hash = link_hash_spare_kernel(spare);

    VECTOR_FOREACH(const char, digest, &digests)
        hash ^= link_hash_text(digest);
    if (TAKE_VALUE(hub->staged_hash, hash) == hash)
        return;

    STRING_COPY(hub->spare_kernel.hex, spare);
    strings_done(&hub->staged_kernels);
    VECTOR_FOREACH(const char, digest, &digests)
        strings_add(&hub->staged_kernels, digest);
    note_news_for_all(hub);
}

static void add_policy(Vector *policies, const StoredPolicy *policy) {
    PolicyText text = POLICY_TEXT__INIT;

    VECTOR_FOREACH(const PolicyText, added, policies)
        if (added->digest == policy->digest)
            return;

    text.digest = policy->digest;
    text.text = policy->text;
    vector_push(policies, xmemdup(&text, sizeof(text)));
}

/* NULL if it has been sent them. */
static SealedKeys *take_new_keys(const Hub *hub, Session *session) {
    uint64_t hash = delivery_hash(session->node);

    return TAKE_VALUE(session->keys_hash, hash) != hash && hash != 0 ? delivery_seal(hub->vault, session->node) : NULL;
}

static Vector list_revocations(const Fleet *fleet) {
    Vector list = {0};

    MAP_FOREACH(const Revocation, revocation, &fleet->revocations) {
        SignedRevocation message = revocation_message(revocation);

        vector_push(&list, xmemdup(&message, sizeof(message)));
    }
    return list;
}

/* NULL if no sandbox needs one. */
static Clearance *make_clearance(const Node *node) {
    _cleanup_vector_ Vector ids = slots_list_cleared(node);
    Clearance clearance = CLEARANCE__INIT;

    clearance.sandboxes = (char **)ids.items;
    clearance.n_sandboxes = ids.count;
    clearance.until_usec = node->clock_usec + CLEARANCE_USEC;
    return ids.count > 0 ? message_clone(&clearance) : NULL;
}

static void queue_news(Hub *hub, Session *session) {
    const Map *sandboxes = &session->node->sandboxes;
    _cleanup_free_ SandboxSpec *specs = xcalloc(sandboxes->count, sizeof(SandboxSpec));
    _cleanup_strings_ Vector changed = TAKE_STRUCT(session->changed), forgotten = TAKE_STRUCT(session->forgotten);
    _cleanup_vector_ Vector list = {0};
    _cleanup_strings_ Vector policies = {0},
                             revocations = session->needs_snapshot ? list_revocations(hub->fleet) : (Vector){0};
    _cleanup_message_ Clearance *clearance = make_clearance(session->node);
    _cleanup_message_ SealedKeys *keys = take_new_keys(hub, session);
    Rounds rounds = node_rounds_message(&hub->fleet->identity->rounds);
    Desired desired = DESIRED__INIT;
    ToNode message = TO_NODE__INIT;

    desired.snapshot = TAKE_VALUE(session->needs_snapshot, false);
    for (size_t i = 0; i < (desired.snapshot ? sandboxes->count : changed.count); i++) {
        const Sandbox *sandbox = desired.snapshot ? sandboxes->entries[i].value : map_get(sandboxes, changed.items[i]);

        if (sandbox) {
            specs[list.count] = sandbox_spec(sandbox);
            vector_push(&list, &specs[list.count]);
        }
        if (sandbox && sandbox_policy_in_force(hub->fleet, sandbox))
            add_policy(&policies, sandbox_policy_in_force(hub->fleet, sandbox));
    }

    desired.generation = ++session->generation;
    desired.sandboxes = (SandboxSpec **)list.items;
    desired.n_sandboxes = list.count;
    desired.policies = (PolicyText **)policies.items;
    desired.n_policies = policies.count;
    desired.forgotten = (char **)forgotten.items;
    desired.n_forgotten = forgotten.count;
    desired.kernels = (char **)hub->staged_kernels.items;
    desired.n_kernels = hub->staged_kernels.count;
    desired.revocations = (SignedRevocation **)revocations.items;
    desired.n_revocations = revocations.count;
    desired.spare_kernel = hub->spare_kernel.hex;

    message.desired = &desired;
    message.rounds = &rounds;
    message.keys = keys;
    message.clearance = clearance;
    message.lease_until_usec = keys ? session->node->clock_usec + hub->lease_usec : 0;
    message.send_report = TAKE_VALUE(session->needs_report, false);
    session->has_news = false;

    /* One that is shut out is told to freeze and to drop its keys, in case it is honest, and then nothing more. */
    if (!node_is_enrolled(session->node))
        message.lease_until_usec = 1;
    if (TAKE_VALUE(session->has_ended, !node_is_enrolled(session->node)) && session->has_ended)
        return;

    store_after_commit(hub->store, send_parcel, xmemdup(&(Parcel){hub, session, pack(hub, &message)}, sizeof(Parcel)));
}

void hub_flush(Hub *hub) {
    if (TAKE_VALUE(hub->staged_may_have_changed, false))
        update_staged_kernels(hub);

    VECTOR_FOREACH(Session, session, &hub->sessions_with_news)
        queue_news(hub, session);
    vector_done(&hub->sessions_with_news);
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
    note_keys(hub, node);
    return 0;
}

static void take_heartbeat(Hub *hub, Session *session, const Heartbeat *heartbeat, Clock now) {
    _cleanup_message_ Clearance *clearance = make_clearance(session->node);
    Rounds rounds = node_rounds_message(&hub->fleet->identity->rounds);
    ToNode answer = TO_NODE__INIT;
    Node *node = session->node;
    uint64_t desired = hub->staged_hash ^ hub->revoked_hash,
             reported = node->report ? link_hash_message(node->report) : 0;

    MAP_FOREACH(const Sandbox, sandbox, &node->sandboxes) {
        desired ^= sandbox->spec_hash;
        reported ^= sandbox->report_hash;
    }

    session->needs_snapshot |= has_drifted(&session->desired_drift, heartbeat->desired_digest, desired);
    session->needs_report |= has_drifted(&session->report_drift, heartbeat->report_digest, reported);
    if (session->needs_snapshot || session->needs_report)
        note_news(hub, session);

    node->clock_skew_usec = (int64_t)(heartbeat->time_usec - now.realtime);
    answer.rounds = &rounds;
    answer.clearance = clearance;
    answer.lease_until_usec = renew_lease(hub, session);
    send_now(hub, &session->route, &answer);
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

    log_info("node %s has connected", node->name);
    session->replaced_instance = TAKE_VALUE(session->instance, message->instance);
    session->replaced_usec = now.monotonic;
    session->generation++;
    session->needs_snapshot = session->needs_report = true;
    note_news(hub, session);
    return 1;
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

    r = message->report ? node_take_report(hub->fleet, session->node, message->report, now.realtime, error) : 0;
    if (r >= 0 && message->traffic)
        r = traffic_take(hub->fleet, session->node, message->traffic, now.realtime, error);
    if (r < 0)
        return r;

    if (message->heartbeat)
        take_heartbeat(hub, session, message->heartbeat, now);
    if (message->relay || message->answer)
        hub->on_reply(session->node, message, hub->userdata);
    return 0;
}

static void on_message(ZmqMessage *frames, void *userdata) {
    _cleanup_message_ ToCoordinator *message = NULL;
    zmq_msg_t *payload = &frames->frames[frames->count - 1];
    Route route = {.size = MIN(zmq_msg_size(&frames->frames[0]), ROUTE_SIZE_MAX)};
    ToNode refusal = TO_NODE__INIT;
    Clock now = clock_now();
    Hub *hub = userdata;
    Error error;

    /* The routing id is the peer's own choice. It says where to answer, never who is asking. */
    Node *node = gate_sender(&hub->gate, payload);
    if (!node)
        return;

    if (!node->session) {
        node->session = new0(Session);
        node->session->node = node;
    }

    memcpy(route.bytes, zmq_msg_data(&frames->frames[0]), route.size);
    if (frames->count == 2)
        message = message_unpack(&to_coordinator__descriptor, zmq_msg_data(payload), zmq_msg_size(payload));
    if (take_message(hub, node->session, &route, message, now, &error) >= 0)
        return;

    refusal.refusal = text_disarm(error.message);
    send_now(hub, &route, &refusal);
    if (node->session->complained_usec == 0 || now.monotonic - node->session->complained_usec > SILENCE_USEC) {
        node->session->complained_usec = now.monotonic;
        log_warning("ignoring a message from node %s: %s", node->name, error.message);
    }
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
    link_set_limits(&hub->port);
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

int hub_start(Hub *hub, sd_event *event, const Address *address, const LinkKey *secret_key, Error *error) {
    int r;

    hub->event = event;
    hub->address = *address;
    hub->secret_key = *secret_key;
    watch_timer(&hub->reopening, event, reopen_port, hub);
    r = gate_open(&hub->gate, event, hub->fleet, error) ?: open_port(hub, error);
    if (r < 0)
        return r;

    MAP_FOREACH(Node, node, &hub->fleet->nodes)
        node->heard_usec = now_monotonic();
    MAP_FOREACH(Sandbox, sandbox, &hub->fleet->sandboxes)
        note_sandbox(hub, CHANGE_SAVED, sandbox);
    update_staged_kernels(hub);
    note_revocations(hub);
    return 0;
}
