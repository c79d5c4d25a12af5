/* Edges: their questions, their list, and sending a client to one. */
#include "coordinator/api/arguments.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/edges/passes.h"
#include "coordinator/edges/permits.h"
#include "coordinator/fleet/sandboxes.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"

#define REFERRED_EDGES_MAX 4

static int answer_question(Request *request) {
    const Buffer *body = http_body(request->http);
    _cleanup_message_ EdgeQuestion *question = message_unpack(&edge_question__descriptor, body->data, body->size);
    _cleanup_message_ EdgeAnswer *answer = NULL;
    Edge *edge;
    int r;

    if (!question)
        return error_set(&request->error, -EINVAL, "the body is not an edge's question");

    r = edges_take_question(request->api->edges, &request->caller, question, &edge, &request->error);
    if (r < 0)
        return r;

    answer = edges_answer(request->api->edges, edge, question);
    return request_reply_message(request, answer);
}

static json_t *describe_edge(const Edge *edge) {
    return JSON_OBJECT({"url", json_text(edge->card->url)}, {"token", json_text(edge->token_name)},
                       {"link", json_text(edge->card->endpoint)}, {"previews", json_text(edge->card->preview_origin)},
                       {"nodes", json_count(MIN(edge->card->nodes, INT64_MAX))},
                       {"commands", json_count(edge->commands)}, {"connections", json_count(edge->forwards)},
                       {"bytes", json_count(MIN(edge->card->bytes, INT64_MAX))});
}

static int list_edges(Request *request) {
    json_t *edges = json_array();

    EDGES_FOREACH(edge, request->api->edges)
        json_array_append_new(edges, describe_edge(edge));
    return request_reply(request, 200, JSON_OBJECT({"edges", edges}));
}

static json_t *list_reaching(const Edges *all, const Node *node) {
    _cleanup_vector_ Vector reaching = edges_reaching(all, node, node);
    json_t *edges = json_array();

    for (size_t i = 0; i < MIN(reaching.count, REFERRED_EDGES_MAX); i++) {
        const EdgeCard *card = ((const Edge *)reaching.items[i])->card;
        _cleanup_free_ char *pin = base64_encode(card->pin.data, card->pin.len);

        json_array_append_new(edges, JSON_OBJECT({"url", json_text(card->url)}, {"pin", json_text(pin)}));
    }
    return edges;
}

static int refer(Request *request) {
    static const Field fields[] = {{"task", FIELD_TEXT, .required = true}, {0}};
    _cleanup_free_ char *referral = NULL;
    const char *task = "";
    Sandbox *sandbox;
    int r;

    r = request_read_body(request, fields, &task);
    if (r < 0)
        return r;

    r = sandbox_find(request->api->fleet, &request->caller, request->parameter, &sandbox, &request->error);
    if (r < 0)
        return r;

    r = pass_make(request->api->edges, &request->caller, sandbox, TICKET_REFERRAL, task, &referral, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200,
                         JSON_OBJECT({"edges", list_reaching(request->api->edges, sandbox->placement.node)},
                                     {"referral", json_text(referral)}));
}

static int make_keys(Request *request) {
    _cleanup_(text_wipep) char *key = NULL, *port_key = NULL;
    const Edges *edges = request->api->edges;
    Sandbox *sandbox;
    int r;

    r = request_read_empty_body(request);
    if (r < 0)
        return r;

    r = sandbox_find(request->api->fleet, &request->caller, request->parameter, &sandbox, &request->error);
    if (r < 0)
        return r;

    r = pass_make(edges, &request->caller, sandbox, TICKET_SANDBOX_KEY, NULL, &key, &request->error);
    if (r < 0)
        return r;

    r = pass_make(edges, &request->caller, sandbox, TICKET_PORT_KEY, NULL, &port_key, &request->error);
    if (r < 0)
        return r;

    caller_audit(request->api->fleet, &request->caller, sandbox->name);
    return request_reply(request, 200, JSON_OBJECT({"key", json_text(key)}, {"port_key", json_text(port_key)}));
}

/* An edge with a certificate comes first, since the other kind serves only its own machine. */
static int show_e2b(Request *request) {
    const EdgeCard *best = NULL;

    EDGES_FOREACH(edge, request->api->edges)
        if (!best || (edge->card->has_preview_certificate && !best->has_preview_certificate))
            best = edge->card;
    if (!best)
        return error_set(&request->error, -EBUSY, "E2B's API is served by refit-edge, and none is running");

    if (best->has_preview_certificate)
        return request_reply(request, 200,
                             JSON_OBJECT({"domain", json_text(best->preview_origin)}, {"local_url", json_null()}));
    return request_reply(request, 200,
                         JSON_OBJECT({"domain", json_null()},
                                     {"local_url", json_sprintf("http://127.0.0.1:%" PRIu32, best->preview_port)}));
}

const Route edge_routes[] = {
    {"GET", "/v1/edges", MAY_READ_FLEET, list_edges, .is_gauge = true},
    {"POST", "/v1/edges/questions", MAY_ACT_AS_EDGE, answer_question, .body_limit = EDGE_QUESTION_SIZE_MAX},
    {"GET", "/v1/e2b", MAY_READ_OWN, show_e2b},
    {"POST", "/v1/sandboxes/*/keys", MAY_RUN, make_keys},
    {"POST", "/v1/sandboxes/*/referrals", MAY_RUN, refer, .is_follow_up = true},
    {0},
};
