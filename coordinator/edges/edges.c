#include "coordinator/edges/edges.h"

#include "lib/base/base64.h"
#include "lib/base/http-client.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/edge/preview-settings.h"

#define CARD_TEXT_MAX 300

static bool card_is_sane(const EdgeCard *card) {
    LinkKey key;

    return card && base64_decode_exact(card->key, &key, sizeof(key)) >= 0 && card->pin.len == PIN_BYTES &&
           MAX(strlen(card->url), MAX(strlen(card->endpoint), strlen(card->preview_origin))) <= CARD_TEXT_MAX &&
           url_parse_origin(card->url, NULL, NULL) >= 0 && link_endpoint_is_valid(card->endpoint) &&
           preview_origin_is_valid(card->preview_origin);
}

static Edge *add_edge(Edges *edges, const Caller *caller, const EdgeCard *card) {
    unsigned slot = 0;

    while (slot < EDGES_MAX && edges->slots[slot])
        slot++;
    if (slot == EDGES_MAX)
        return NULL;

    MAP_FOREACH(Node, node, &edges->fleet->nodes)
        node->edges &= ~(UINT64_C(1) << slot);

    log_info("edge %s has connected", card->url);
    edges->slots[slot] = xmemdup(&(Edge){.token = caller->id, .slot = slot}, sizeof(Edge));
    STRING_COPY(edges->slots[slot]->token_name, caller->name);
    return edges->slots[slot];
}

static Edge *find_edge(const Edges *edges, const char *key) {
    EDGES_FOREACH(edge, edges)
        if (streq(edge->card->key, key))
            return edge;
    return NULL;
}

static void give_back(Edge *edge) {
    VECTOR_FOREACH(Slice, slice, &edge->slices) {
        load_give_back(slice);
        free(slice);
    }
    vector_done(&edge->slices);
    edge->commands = edge->forwards = 0;
}

void edge_count(Edges *edges, Edge *edge, const Caller *caller, LoadKind kind, uint64_t amount) {
    Slice slice = load_count_at_edge(edges->fleet, caller, kind, amount);

    vector_push(&edge->slices, xmemdup(&slice, sizeof(slice)));
    *(kind == LOAD_FORWARDS ? &edge->forwards : &edge->commands) += amount;
}

static void count_grantor(Edges *edges, Edge *edge, const Grantor *grantor) {
    Caller caller = {0};

    if (caller_authenticate_hash(edges->fleet, grantor->id, &caller, NULL) < 0) {
        edge->forwards += grantor->forwards;
        return;
    }

    edge_count(edges, edge, &caller, LOAD_COMMANDS, grantor->commands);
    edge_count(edges, edge, &caller, LOAD_FORWARDS, grantor->forwards);
}

int edges_take_question(Edges *edges, const Caller *caller, const EdgeQuestion *question, Edge **ret, Error *error) {
    Edge *edge;
    int r;

    r = caller_check(caller, MAY_ACT_AS_EDGE, error);
    if (r < 0)
        return r;

    if (!card_is_sane(question->card))
        return error_set(error, -EINVAL, "the edge's addresses or keys are out of bounds");

    edge = find_edge(edges, question->card->key);
    if (!edge)
        edge = add_edge(edges, caller, question->card);
    if (!edge)
        return error_set(error, -EBUSY, "there are %d edges, which is the limit", EDGES_MAX);
    if (!streq(edge->token.hex, caller->id.hex))
        return error_set(error, -EEXIST, "another token's edge has that key");

    message_free(TAKE_VALUE(edge->card, message_clone(question->card)));
    edge->heard_usec = now_monotonic();
    give_back(edge);
    ARRAY_FOREACH(grantor, question->grantors, question->n_grantors)
        count_grantor(edges, edge, *grantor);

    *ret = edge;
    return 0;
}

bool edges_forget_silent(Edges *edges, usec_t now) {
    bool has_lost = false;

    EDGES_FOREACH(edge, edges) {
        if (now < edge->heard_usec + EDGE_PATIENCE_USEC)
            continue;

        log_warning("edge %s is silent", edge->card->url);
        edges->slots[edge->slot] = NULL;
        give_back(edge);
        message_free(edge->card);
        free(edge);
        has_lost = true;
    }
    return has_lost;
}

EdgeList *edges_list(const Edges *edges) {
    EdgeAddress addresses[EDGES_MAX], *pointers[EDGES_MAX];
    EdgeList list = EDGE_LIST__INIT;

    list.edges = pointers;
    EDGES_FOREACH(edge, edges) {
        EdgeAddress *address = pointers[list.n_edges] = &addresses[list.n_edges];

        edge_address__init(address);
        address->slot = edge->slot;
        address->key = edge->card->key;
        address->endpoint = edge->card->endpoint;
        list.digest ^= link_hash_message(address);
        list.n_edges++;
    }

    list.is_whole = now_monotonic() > edges->started_usec + SILENCE_USEC;
    list.time_usec = now_realtime();
    list.ticket_key = (ProtobufCBinaryData){.len = sizeof(edges->keys->tickets.public),
                                            .data = (uint8_t *)edges->keys->tickets.public};
    return message_clone(&list);
}

EdgeList *edges_take_heartbeat(const Edges *edges, Node *node, const Heartbeat *heartbeat) {
    _cleanup_message_ EdgeList *list = NULL;
    uint64_t slots = 0;

    EDGES_FOREACH(edge, edges)
        slots |= UINT64_C(1) << edge->slot;
    if (slots == 0 && heartbeat->edges_digest == 0 && heartbeat->edges == 0) {
        node->edges = 0;
        return NULL;
    }

    list = edges_list(edges);
    if (heartbeat->edges_digest == list->digest)
        node->edges = heartbeat->edges & slots;
    return TAKE_PTR(list);
}

static int compare_work(const void *a, const void *b) {
    const Edge *one = a, *other = b;

    return CMP(one->commands + one->forwards, other->commands + other->forwards);
}

Vector edges_reaching(const Edges *edges, const Node *one, const Node *other) {
    Vector reaching = {0};

    EDGES_FOREACH(edge, edges)
        if (one->edges & other->edges & (UINT64_C(1) << edge->slot))
            vector_push(&reaching, edge);
    vector_sort(&reaching, compare_work);
    return reaching;
}
