#include "node-agent/agent/edge-links.h"

#include <stdio.h>

#include "lib/base/base64.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/link/dial.h"
#include "proto/edge.pb-c.h"

#define ROUTES_MAX 300000
#define ROUTE_USEC (30 * USEC_PER_SEC)

typedef struct EdgeLink {
    EdgeLinks *edges;
    EdgeAddress *address;
    ZmqSocket socket;
    usec_t heard_usec, dialled_usec;
    bool is_in_touch, is_listed;
} EdgeLink;

typedef struct TaskRoute {
    char key[2 * sizeof(Id)];
    char edge[LINK_KEY_TEXT_SIZE]; /* "" for the coordinator */
    uint64_t attachment;
    usec_t asked_usec;
    uint8_t signature[crypto_sign_BYTES]; /* of the ticket that was checked for it */
} TaskRoute;

static bool send_message(EdgeLink *link, const EdgeMessage *message) {
    _cleanup_buffer_ Buffer bytes = message_pack(message);

    return link && link->socket.socket && zmq_socket_send(&link->socket, bytes.data, bytes.size) >= 0;
}

static bool send_relay(EdgeLinks *edges, const char *edge, const Relay *relay) {
    EdgeMessage message = EDGE_MESSAGE__INIT;

    message.relay = (Relay *)relay;
    return isempty(edge) ? edges->send_to_coordinator(relay, edges->userdata)
                         : send_message(map_get(&edges->links, edge), &message);
}

static TaskRoute name_route(const char *sandbox, const char *task) {
    TaskRoute route = {0};

    snprintf(route.key, sizeof(route.key), "%.16s %.16s", sandbox, task);
    return route;
}

bool edge_links_send_reply(EdgeLinks *edges, const Relay *relay) {
    const TaskRoute *route = map_get(&edges->routes, name_route(relay->sandbox, relay->reply->id).key);

    return send_relay(edges, route ? route->edge : "", relay);
}

bool edge_links_send_parcel(EdgeLinks *edges, const char *edge, const Parcel *parcel) {
    EdgeMessage message = EDGE_MESSAGE__INIT;

    message.parcel = (Parcel *)parcel;
    return send_message(map_get(&edges->links, edge), &message);
}

static void refuse(EdgeLinks *edges, const char *edge, const Relay *relay, TaskReply__State state) {
    TaskReply reply = TASK_REPLY__INIT;
    Relay back = RELAY__INIT;

    reply.id = relay->request->id;
    reply.state = state;
    back.sandbox = relay->sandbox;
    back.boot = relay->boot;
    back.reply = &reply;
    send_relay(edges, edge, &back);
}

/* An edge that a client has left must not kill the task when it finds that client gone. */
static void pass_on(EdgeLinks *edges, const TaskRoute *wanted, const Relay *relay) {
    TaskRoute *route = map_get(&edges->routes, wanted->key);

    if (route ? wanted->attachment < route->attachment : edges->routes.count >= ROUTES_MAX) {
        refuse(edges, wanted->edge, relay, TASK_REPLY__STATE__LOST);
        return;
    }

    if (!route) {
        route = xmemdup(wanted, sizeof(TaskRoute));
        map_put(&edges->routes, route->key, route);
    }
    memmove(route, wanted, sizeof(TaskRoute));
    route->asked_usec = now_monotonic();
    edges->on_relay(relay, edges->userdata);
}

void edge_links_take_own_relay(EdgeLinks *edges, const Relay *relay) {
    TaskRoute route = name_route(relay->sandbox, relay->request ? relay->request->id : "");

    route.attachment = relay->attachment;
    if (relay->request)
        pass_on(edges, &route, relay);
}

/* A ticket that has expired still lets a task go on, so that none ends because the coordinator is away. */
static bool permits_start(const EdgeLinks *edges, const TicketClaims *claims, const TaskSpec *spec) {
    return now_monotonic() + edges->clock_offset_usec < claims->expires_usec &&
           streq(ticket_digest_spec(spec).hex, claims->spec);
}

static void take_relay(EdgeLink *link, const Relay *relay) {
    const TaskRequest *request = relay->request;
    EdgeLinks *edges = link->edges;
    TaskRoute route = name_route(relay->sandbox, request->id);
    const TaskRoute *known = map_get(&edges->routes, route.key);
    _cleanup_message_ TicketClaims *claims = NULL;

    if (!id_is_valid(relay->sandbox) || !id_is_valid(request->id) || relay->ticket.len < crypto_sign_BYTES)
        return;

    if (known && !request->start && streq(known->edge, link->address->key) &&
        memcmp(known->signature, relay->ticket.data, crypto_sign_BYTES) == 0) {
        pass_on(edges, known, relay);
        return;
    }

    claims = ticket_open(edges->ticket_key, TICKET_FOR_NODE, relay->ticket);
    if (!claims || !streq(claims->sandbox, relay->sandbox) || !streq(claims->edge, link->address->key) ||
        isempty(claims->task) || !startswith(request->id, claims->task) ||
        (request->start && !permits_start(edges, claims, request->start))) {
        refuse(edges, link->address->key, relay,
               request->start ? TASK_REPLY__STATE__NOT_STARTED : TASK_REPLY__STATE__LOST);
        return;
    }

    STRING_COPY(route.edge, link->address->key);
    memcpy(route.signature, relay->ticket.data, crypto_sign_BYTES);
    route.attachment = claims->attachment;
    pass_on(edges, &route, relay);
}

static void on_message(const void *data, size_t size, void *userdata) {
    _cleanup_message_ EdgeMessage *message = message_unpack(&edge_message__descriptor, data, size);
    EdgeLink *link = userdata;
    EdgeLinks *edges = link->edges;

    if (!message)
        return;

    link->heard_usec = now_monotonic();
    if (!TAKE_VALUE(link->is_in_touch, true)) {
        log_info("in touch with the edge at %s", link->address->endpoint);
        edges->on_change(edges->userdata);
    }

    if (message->relay && message->relay->request)
        take_relay(link, message->relay);
    if (message->parcel)
        edges->on_parcel(message->parcel, edges->userdata);
}

static void greet(void *userdata) {
    send_message(userdata, &(EdgeMessage)EDGE_MESSAGE__INIT);
}

static int dial(EdgeLink *link, Error *error) {
    _cleanup_free_ char *endpoint = xasprintf("tcp://%s", link->address->endpoint);
    LinkKey key;
    int r;

    link->dialled_usec = now_monotonic();
    zmq_socket_close(&link->socket);
    if (base64_decode_exact(link->address->key, &key, sizeof(key)) < 0 ||
        !link_endpoint_is_valid(link->address->endpoint))
        return error_set(error, -EBADMSG, "the coordinator names an edge whose address or key is out of bounds");

    r = zmq_socket_open(&link->socket, link->edges->event, on_message, link, error);
    if (r < 0)
        return r;

    link->socket.on_room = greet;
    return link_dial(&link->socket,
                     &(Dialling){
                         .endpoint = endpoint,
                         .server = &key,
                         .secret = link->edges->secret,
                         .message_size_max = EDGE_MESSAGE_SIZE_MAX,
                     },
                     error);
}

static void redial(EdgeLink *link) {
    Error error;

    if (dial(link, &error) < 0)
        log_warning("%s", error.message);
}

void edge_links_redial(EdgeLinks *edges) {
    MAP_FOREACH(EdgeLink, link, &edges->links)
        redial(link);
}

static void take_address(EdgeLinks *edges, const EdgeAddress *address) {
    EdgeLink *link = map_get(&edges->links, address->key);

    if (!link && edges->links.count < 2 * EDGES_MAX) {
        link = xmemdup(&(EdgeLink){.edges = edges, .address = message_clone(address)}, sizeof(EdgeLink));
        map_put(&edges->links, link->address->key, link);
        redial(link);
    }
    if (link) {
        link->address->slot = address->slot % EDGES_MAX;
        link->is_listed = true;
    }
}

void edge_links_take_list(EdgeLinks *edges, const EdgeList *list) {
    _cleanup_vector_ Vector before = map_values(&edges->links);

    if (list->ticket_key.len != sizeof(edges->ticket_key))
        return;

    memcpy(edges->ticket_key, list->ticket_key.data, sizeof(edges->ticket_key));
    edges->clock_offset_usec = list->time_usec - now_monotonic();
    VECTOR_FOREACH(EdgeLink, link, &before)
        link->is_listed = false;
    ARRAY_FOREACH(address, list->edges, list->n_edges)
        take_address(edges, *address);

    /* An edge that the coordinator has lost hears of no revoked token, so its streams must end. */
    VECTOR_FOREACH(EdgeLink, link, &before)
        if (!link->is_listed && list->is_whole) {
            map_remove(&edges->links, link->address->key);
            zmq_socket_close(&link->socket);
            message_free(link->address);
            free(link);
        }

    if (TAKE_VALUE(edges->digest, list->digest) != list->digest)
        edges->on_change(edges->userdata);
}

/* The last bit shows that it has links, so that it goes on hearing of the list even when that is empty. */
void edge_links_describe(const EdgeLinks *edges, Heartbeat *heartbeat) {
    heartbeat->edges_digest = edges->digest;
    heartbeat->edges = (uint64_t)(edges->links.count > 0) << EDGES_MAX;
    MAP_FOREACH(const EdgeLink, link, &edges->links)
        heartbeat->edges |= (uint64_t)(link->is_in_touch && link->is_listed) << link->address->slot;
}

static void on_tick(void *userdata) {
    EdgeLinks *edges = userdata;
    usec_t now = now_monotonic();

    MAP_FOREACH(EdgeLink, link, &edges->links) {
        greet(link);
        if (now < MAX(link->heard_usec, link->dialled_usec) + EDGE_SILENCE_USEC)
            continue;

        if (TAKE_VALUE(link->is_in_touch, false) || link->heard_usec == 0)
            log_warning("no word from the edge at %s", link->address->endpoint);
        link->heard_usec = now;
        redial(link);
    }

    /* Backwards, because the last entry takes the place of one that is removed. */
    for (size_t i = edges->routes.count; i-- > 0;) {
        const TaskRoute *route = edges->routes.entries[i].value;

        if (now > route->asked_usec + ROUTE_USEC)
            free(map_remove(&edges->routes, route->key));
    }
}

void edge_links_start(EdgeLinks *edges) {
    watch_every(&edges->tick, edges->event, EDGE_GREETING_USEC, on_tick, edges);
}
