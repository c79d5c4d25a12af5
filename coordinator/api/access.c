/* Tokens, and joining. */
#include "common/base64.h"
#include "common/log.h"
#include "common/text.h"
#include "coordinator/api/api.h"
#include "coordinator/fleet/nodes.h"
#include "coordinator/fleet/tokens.h"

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
        r = token_issue(request->api->fleet, &request->api->pin, body.name, body.role, body.lifetime_usec,
                        now_realtime(), &token, &text, &request->error);
    if (r < 0)
        return r;

    reply = describe_token(request, token);
    json_object_set_new(reply, "token", json_text(text));
    return request_reply(request, 201, reply);
}

static int revoke_token(Request *request) {
    Token *token = token_find_by_name(request->api->fleet, request->parameter);
    int r;

    if (!token)
        return error_set(&request->error, -ENOENT, "there is no token named %.80s", request->parameter);

    r = token_revoke(request->api->fleet, token, &request->error);
    return r < 0 ? r : request_reply(request, 200, json_build("{ss}", "name", request->parameter));
}

static int create_join_token(Request *request) {
    static const Field fields[] = {
        {"lifetime_seconds", FIELD_SECONDS, offsetof(TokenBody, lifetime_usec), .min = USEC_PER_SEC,
         .max = 30 * USEC_PER_DAY},
        {"uses", FIELD_COUNT, offsetof(TokenBody, uses), .min = 1, .max = 100000},
        {0},
    };
    TokenBody body = {.lifetime_usec = USEC_PER_HOUR, .uses = 1};
    _cleanup_free_ char *text = NULL;
    Token *token;
    int r;

    r = request_read_body(request, fields, &body);
    if (r >= 0)
        r = token_issue(request->api->fleet, &request->api->pin, "", ROLE_JOIN, body.lifetime_usec, now_realtime(),
                        &token, &text, &request->error);
    if (r < 0)
        return r;

    token->uses_left = body.uses;
    fleet_save(request->api->fleet, RECORD_TOKEN, token);
    return request_reply(request, 201,
                         json_build("{ss so so}", "token", text, "expires", json_time(token->expires_usec), "uses",
                                    json_count(body.uses)));
}

typedef struct JoinBody {
    const char *name, *link_key, *token_hash;
} JoinBody;

/* Over TLS, whose key the node has pinned. So a node that was away when the link's key changed can still learn it. */
static int describe_link(Request *request) {
    const Api *api = request->api;
    _cleanup_free_ char *key = base64_encode(&api->link_key, sizeof(LinkKey));

    return request_reply(
        request, 200,
        json_build("{ss ss si}", "fleet", api->fleet->identity->fleet, "link_key", key, "link_port", api->link_port));
}

static int join(Request *request) {
    static const Field fields[] = {
        {"name", FIELD_NAME, offsetof(JoinBody, name), .required = true},
        {"link_key", FIELD_TEXT, offsetof(JoinBody, link_key), .required = true},
        {"token_sha256", FIELD_TEXT, offsetof(JoinBody, token_hash), .required = true},
        {0},
    };
    Api *api = request->api;
    JoinBody body = {0};
    LinkKey key;
    Node *node;
    int r;

    r = request_read_body(request, fields, &body);
    if (r < 0)
        return r;
    if (base64_decode_exact(body.link_key, &key, sizeof(key)) < 0)
        return document_error(&request->body, "link_key", &request->error, "must be %d bytes in base64",
                              LINK_KEY_BYTES);
    if (!digest_is_valid(body.token_hash))
        return document_error(&request->body, "token_sha256", &request->error, "must be a SHA-256 in hex");

    r = node_join(api->fleet, map_get(&api->fleet->tokens, request->caller.token_hash.hex), body.name, body.link_key,
                  body.token_hash, clock_now(), &node, &request->error);
    if (r < 0)
        return r;

    log_info("node %s has joined", node->name);
    return describe_link(request);
}

const Route access_routes[] = {
    {"GET", "/v1/tokens", FOR_ADMINS, list_tokens, QUERY(PAGING, "role")},
    {"POST", "/v1/tokens", FOR_ADMINS, create_token},
    {"DELETE", "/v1/tokens/*", FOR_ADMINS, revoke_token},
    {"POST", "/v1/join-tokens", FOR_ADMINS, create_join_token},
    {"POST", "/v1/join", BIT(ROLE_JOIN), join},
    {"GET", "/v1/link", BIT(ROLE_NODE), describe_link},
    {0},
};
