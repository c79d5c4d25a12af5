/* Tokens, and joining. */
#include "coordinator/access/tokens.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/lists.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/fleet/nodes.h"
#include "lib/base/base64.h"
#include "lib/base/log.h"

#define JOINS_MAX 100000

static json_t *describe_token(const Request *request, const void *record) {
    const Token *token = record;
    const Tenant *tenant = map_get(&request->api->fleet->tenants, token->tenant);

    if (token->role == ROLE_JOIN)
        return NULL;
    return JSON_OBJECT({"name", json_text(token->name)}, {"role", json_text(role_names[token->role])},
                       {"tenant", json_text(tenant_name(tenant))}, {"created", json_time(token->created_usec)},
                       {"expires", json_time(token->expires_usec)});
}

static int list_tokens(Request *request) {
    _cleanup_(map_done) Map by_name = {0};

    MAP_FOREACH(const Token, token, &request->api->fleet->tokens)
        map_put(&by_name, token->name, token);
    return request_reply_list(request, "tokens", &by_name, describe_token);
}

static int create_token(Request *request) {
    static const char *const roles[] = {"viewer", "runner", "operator", "admin", "edge", NULL};
    static const Field fields[] = {
        {"name", FIELD_NAME, offsetof(TokenRequest, name), .required = true},
        {"role", FIELD_CHOICE, offsetof(TokenRequest, role), .required = true, .choices = roles},
        {"tenant", FIELD_NAME, offsetof(TokenRequest, tenant)},
        {"lifetime_seconds", FIELD_SECONDS, offsetof(TokenRequest, lifetime_usec), .min = USEC_PER_SEC,
         .max = 3650 * USEC_PER_DAY},
        {0},
    };
    _cleanup_free_ char *text = NULL;
    TokenRequest wanted = {0};
    json_t *reply;
    Token *token;
    int r;

    r = request_read_body(request, fields, &wanted);
    if (r < 0)
        return r;

    r = token_create(request->api->fleet, &request->caller, &request->api->keys->pin, &wanted, &token, &text,
                     &request->error);
    if (r < 0)
        return r;
    reply = describe_token(request, token);
    json_object_set_new(reply, "token", json_text(text));
    return request_reply(request, 201, reply);
}

static int replace_token(Request *request) {
    static const Field fields[] = {{"sha256", FIELD_TEXT, .required = true}, {0}};
    const char *hash = NULL;
    Token *token;
    int r;

    r = request_read_body(request, fields, &hash);
    if (r < 0)
        return r;

    r = token_find(request->api->fleet, request->parameter, &token, &request->error);
    if (r < 0)
        return r;

    r = token_replace(request->api->fleet, &request->caller, token, hash, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_token(request, token));
}

static int revoke_token(Request *request) {
    Token *token;
    int r;

    r = token_find(request->api->fleet, request->parameter, &token, &request->error);
    if (r < 0)
        return r;

    r = token_revoke(request->api->fleet, &request->caller, token, &request->error);
    if (r < 0)
        return r;

    return request_reply_removed(request);
}

static int create_join_token(Request *request) {
    static const Field fields[] = {
        {"lifetime_seconds", FIELD_SECONDS, offsetof(TokenRequest, lifetime_usec), .min = USEC_PER_SEC,
         .max = 30 * USEC_PER_DAY},
        {"uses", FIELD_COUNT, offsetof(TokenRequest, uses), .min = 1, .max = JOINS_MAX},
        {0},
    };
    TokenRequest wanted = {.name = "", .role = ROLE_JOIN, .lifetime_usec = USEC_PER_HOUR, .uses = 1};
    _cleanup_free_ char *text = NULL;
    Token *token;
    int r;

    r = request_read_body(request, fields, &wanted);
    if (r < 0)
        return r;

    r = token_create(request->api->fleet, &request->caller, &request->api->keys->pin, &wanted, &token, &text,
                     &request->error);
    if (r < 0)
        return r;
    return request_reply(request, 201,
                         json_build("{ss so so}", "token", text, "expires", json_time(token->expires_usec), "uses",
                                    json_count(wanted.uses)));
}

typedef struct KeysBody {
    NodeCredentials keys;
    const char *name;
    uint64_t round;
} KeysBody;

/* Over TLS, whose key the node has pinned. So a node that was away when the link's key changed can still learn it. */
static int reply_with_link(Request *request, const Node *node) {
    const Api *api = request->api;
    LinkKey public = link_key_public(&api->keys->link_secret);
    _cleanup_free_ char *key = base64_encode(&public, sizeof(public));
    Rounds rounds = node_rounds_message(&api->fleet->identity->rounds);

    rounds.keys = node->rounds.keys;
    return request_reply(request, 200,
                         JSON_OBJECT({"fleet", json_text(api->fleet->identity->fleet)}, {"link_key", json_text(key)},
                                     {"link_port", json_count(api->link_port)}, {"rounds", rounds_describe(&rounds)}));
}

static int describe_link(Request *request) {
    return reply_with_link(request, map_get(&request->api->fleet->nodes, request->caller.name));
}

/* `own` is the one field that the route has beside the keys. */
static int read_keys(Request *request, const Field *own, KeysBody *body) {
    const Field fields[] = {
        {"link_key", FIELD_TEXT, offsetof(KeysBody, keys.link_key), .required = true},
        {"token_sha256", FIELD_TEXT, offsetof(KeysBody, keys.token_hash), .required = true},
        *own,
        {0},
    };
    LinkKey key;
    int r;

    r = request_read_body(request, fields, body);
    if (r < 0)
        return r;

    if (base64_decode_exact(body->keys.link_key, &key, sizeof(key)) < 0)
        return document_error(&request->body, "link_key", &request->error, "must be %d bytes in base64",
                              LINK_KEY_BYTES);
    if (!digest_is_valid(body->keys.token_hash))
        return document_error(&request->body, "token_sha256", &request->error, "must be a SHA-256 in hex");
    return 0;
}

static int replace_node_keys(Request *request) {
    static const Field round = {
        .key = "round",
        .type = FIELD_COUNT,
        .offset = offsetof(KeysBody, round),
        .max = INT64_MAX,
    };
    KeysBody body = {0};
    int r;

    r = read_keys(request, &round, &body);
    if (r < 0)
        return r;

    r = node_replace_keys(request->api->fleet, &request->caller, &body.keys, body.round, &request->error);
    if (r < 0)
        return r;

    return describe_link(request);
}

static int join(Request *request) {
    static const Field name = {
        .key = "name",
        .type = FIELD_NAME,
        .offset = offsetof(KeysBody, name),
        .required = true,
    };
    KeysBody body = {0};
    Node *node;
    int r;

    r = read_keys(request, &name, &body);
    if (r < 0)
        return r;

    r = node_join(request->api->fleet, &request->caller, body.name, &body.keys, &node, &request->error);
    if (r < 0)
        return r;

    log_info("node %s has joined", node->name);
    return reply_with_link(request, node);
}

const Route access_routes[] = {
    {"GET", "/v1/tokens", MAY_READ_TOKENS, list_tokens, QUERY(PAGING, "role", "tenant")},
    {"POST", "/v1/tokens", MAY_ADMINISTER, create_token},
    {"PUT", "/v1/tokens/*/secret", MAY_ADMINISTER, replace_token},
    {"DELETE", "/v1/tokens/*", MAY_ADMINISTER, revoke_token},
    {"POST", "/v1/join-tokens", MAY_ADMINISTER, create_join_token},
    {"POST", "/v1/join", MAY_JOIN, join},
    {"GET", "/v1/link", MAY_ACT_AS_NODE, describe_link},
    {"GET", "/v1/link/quarantine", MAY_ACT_AS_NODE, describe_link},
    {"PUT", "/v1/link", MAY_ACT_AS_NODE, replace_node_keys},
    {0},
};
