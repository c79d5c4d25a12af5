/* Tokens, and joining. */
#include "coordinator/api/api.h"
#include "coordinator/fleet/nodes.h"
#include "coordinator/fleet/tokens.h"
#include "lib/base/base64.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define JOINS_MAX 100000

static json_t *describe_token(const Request *request, const void *record) {
    const Token *token = record;

    if (token->role == ROLE_JOIN)
        return NULL;
    return json_build("{ss ss so so}", "name", token->name, "role", role_names[token->role], "created",
                      json_time(token->created_usec), "expires", json_time(token->expires_usec));
}

static int list_tokens(Request *request) {
    _cleanup_(map_done) Map by_name = {0};

    MAP_FOREACH(const Token, token, &request->api->fleet->tokens)
        map_put(&by_name, token->name, token);
    return request_reply_list(request, "tokens", &by_name, describe_token);
}

typedef struct TokenBody {
    const char *name;
    Role role;
    usec_t lifetime_usec;
    uint64_t uses;
} TokenBody;

static int create_token(Request *request) {
    static const char *const roles[] = {"viewer", "runner", "operator", "admin", NULL};
    static const Field fields[] = {
        {"name", FIELD_NAME, offsetof(TokenBody, name), .required = true},
        {"role", FIELD_CHOICE, offsetof(TokenBody, role), .required = true, .choices = roles},
        {"lifetime_seconds", FIELD_SECONDS, offsetof(TokenBody, lifetime_usec), .min = USEC_PER_SEC,
         .max = 3650 * USEC_PER_DAY},
        {0},
    };
    _cleanup_free_ char *text = NULL;
    TokenBody body = {0};
    json_t *reply;
    Token *token;
    int r;

    r = request_read_body(request, fields, &body);
    if (r >= 0)
        r = token_issue(request->api->fleet, &request->api->keys->pin, body.name, body.role, body.lifetime_usec,
                        now_realtime(), &token, &text, &request->error);
    if (r < 0)
        return r;

    token->round = request->caller.round;
    fleet_save(request->api->fleet, RECORD_TOKEN, token);
    reply = describe_token(request, token);
    json_object_set_new(reply, "token", json_text(text));
    return request_reply(request, 201, reply);
}

static int find_token(Request *request, Token **ret) {
    *ret = token_find_by_name(request->api->fleet, request->parameter);
    return *ret ? 0 : error_set(&request->error, -ENOENT, "there is no token named %.80s", request->parameter);
}

/* The caller makes the secret and keeps it first, so that an answer which is lost locks nobody out. What the old one
 * may have made meanwhile goes with it. */
static int replace_token(Request *request) {
    static const Field fields[] = {{"sha256", FIELD_TEXT, 0, true}, {0}};
    const char *hash = NULL;
    Token *token = NULL;
    int r = request_read_body(request, fields, &hash) ?: find_token(request, &token);

    if (r != 0)
        return r;
    if (!digest_is_valid(hash))
        return document_error(&request->body, "sha256", &request->error, "must be a SHA-256 in hex");

    r = token_replace(request->api->fleet, token, hash, &request->error);
    if (r >= 0 && token->role == ROLE_ADMIN)
        tokens_drop_join_tokens(request->api->fleet, UINT64_MAX);
    return r ?: request_reply(request, 200, describe_token(request, token));
}

static int revoke_token(Request *request) {
    Token *token;
    int r = find_token(request, &token) ?: token_revoke(request->api->fleet, token, &request->error);

    return r < 0 ? r : request_reply(request, 200, json_build("{ss}", "name", request->parameter));
}

static int create_join_token(Request *request) {
    static const Field fields[] = {
        {"lifetime_seconds", FIELD_SECONDS, offsetof(TokenBody, lifetime_usec), .min = USEC_PER_SEC,
         .max = 30 * USEC_PER_DAY},
        {"uses", FIELD_COUNT, offsetof(TokenBody, uses), .min = 1, .max = JOINS_MAX},
        {0},
    };
    TokenBody body = {.lifetime_usec = USEC_PER_HOUR, .uses = 1};
    _cleanup_free_ char *text = NULL;
    Token *token;
    int r;

    r = request_read_body(request, fields, &body);
    if (r >= 0)
        r = token_issue(request->api->fleet, &request->api->keys->pin, "", ROLE_JOIN, body.lifetime_usec,
                        now_realtime(), &token, &text, &request->error);
    if (r < 0)
        return r;

    token->uses_left = body.uses;
    fleet_save(request->api->fleet, RECORD_TOKEN, token);
    return request_reply(request, 201,
                         json_build("{ss so so}", "token", text, "expires", json_time(token->expires_usec), "uses",
                                    json_count(body.uses)));
}

typedef struct KeysBody {
    const char *name, *link_key, *token_hash;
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

static int read_keys(Request *request, const Field *own, KeysBody *body) {
    const Field fields[] = {
        {"link_key", FIELD_TEXT, offsetof(KeysBody, link_key), .required = true},
        {"token_sha256", FIELD_TEXT, offsetof(KeysBody, token_hash), .required = true},
        *own,
        {0},
    };
    int r = request_read_body(request, fields, body);
    LinkKey key;

    if (r >= 0 && base64_decode_exact(body->link_key, &key, sizeof(key)) < 0)
        return document_error(&request->body, "link_key", &request->error, "must be %d bytes in base64",
                              LINK_KEY_BYTES);
    if (r >= 0 && !digest_is_valid(body->token_hash))
        return document_error(&request->body, "token_sha256", &request->error, "must be a SHA-256 in hex");
    return r;
}

static int replace_node_keys(Request *request) {
    Node *node = map_get(&request->api->fleet->nodes, request->caller.name);
    KeysBody body = {0};
    int r;

    r = read_keys(request, &(Field){"round", FIELD_COUNT, offsetof(KeysBody, round), .max = INT64_MAX}, &body);
    r = r ?: node_replace_keys(request->api->fleet, node, body.link_key, body.token_hash, body.round, &request->error);
    return r ?: reply_with_link(request, node);
}

static int join(Request *request) {
    Fleet *fleet = request->api->fleet;
    KeysBody body = {0};
    Node *node;
    int r;

    r = read_keys(request, &(Field){"name", FIELD_NAME, offsetof(KeysBody, name), .required = true}, &body);
    r = r
            ?: node_join(fleet, map_get(&fleet->tokens, request->caller.token_hash.hex), body.name, body.link_key,
                         body.token_hash, clock_now(), &node, &request->error);
    if (r != 0)
        return r;

    log_info("node %s has joined", node->name);
    return reply_with_link(request, node);
}

const Route access_routes[] = {
    {"GET", "/v1/tokens", FOR_ADMINS, list_tokens, QUERY(PAGING, "role")},
    {"POST", "/v1/tokens", FOR_ADMINS, create_token},
    {"PUT", "/v1/tokens/*/secret", FOR_ADMINS, replace_token},
    {"DELETE", "/v1/tokens/*", FOR_ADMINS, revoke_token},
    {"POST", "/v1/join-tokens", FOR_ADMINS, create_join_token},
    {"POST", "/v1/join", BIT(ROLE_JOIN), join},
    {"GET", "/v1/link", BIT(ROLE_NODE), describe_link},
    {"GET", "/v1/link/quarantine", BIT(ROLE_NODE), describe_link},
    {"PUT", "/v1/link", BIT(ROLE_NODE), replace_node_keys},
    {0},
};
