/* Secrets. No reply, and no error, holds a value. */
#include "coordinator/secrets/secrets.h"

#include "coordinator/api/api.h"
#include "coordinator/fleet/nodes.h"
#include "coordinator/fleet/tokens.h"
#include "coordinator/incident/rotations.h"
#include "coordinator/secrets/holdings.h"
#include "lib/base/text.h"

#define KEY_ID_LENGTH_MAX 255
#define MISSING_LISTED_MAX 100

static bool is_visible(const Request *request, const Secret *secret) {
    return request->caller.role != ROLE_RUNNER || secret_may_attach(secret, ROLE_RUNNER, request->caller.id.hex);
}

static int find(Request *request, const char *name, Secret **ret) {
    int r = secret_find(request->api->fleet, name, ret, &request->error);

    if (r >= 0 && is_visible(request, *ret))
        return 0;
    return error_set(&request->error, -ENOENT,
                     "there is no secret %.80s that this token may use; see `refit secret list`", name);
}

int request_change_secrets(Request *request, const char *old, const Vector *added, const Vector *removed, char **ret) {
    _cleanup_strings_ Vector had = list_split(old), names = {0};
    Secret *secret;
    int r;

    VECTOR_FOREACH(const char, name, &had)
        if (!strings_contain(removed, name))
            strings_add(&names, name);
    VECTOR_FOREACH(const char, name, removed)
        if (!strings_contain(&had, name) && (r = find(request, name, &secret)) < 0)
            return r;

    VECTOR_FOREACH(const char, name, added) {
        if (strings_contain(&names, name))
            continue;

        r = find(request, name, &secret);
        if (r < 0)
            return r;
        if (!secret_may_attach(secret, request->caller.role, request->caller.id.hex))
            return error_set(&request->error, -EACCES, "this token is not among those that may attach secret %s", name);
        strings_add(&names, name);
    }

    strings_sort(&names);
    *ret = strings_join(&names, ",");
    return secrets_check_together(request->api->fleet, &names, &request->error);
}

/* A silent node's lease counts from when it was last heard, at the latest. */
static json_t *describe_missing(const Request *request, const Node *node) {
    Clock now = clock_now();
    bool is_silent = node_is_silent(node, now);

    return JSON_OBJECT(
        {"node", json_text(node->name)}, {"silent", json_boolean(is_silent)},
        {"lease_ends",
         json_time(is_silent ? now.realtime - (now.monotonic - node->heard_usec) + request->api->lease_usec : 0)});
}

static json_t *describe_progress(const Request *request, const Secret *secret) {
    json_t *missing = json_array(), *seconds = json_object();

    MAP_FOREACH(const Holding, holding, &secret->holdings)
        if (!holding->is_confirmed && json_array_size(missing) < MISSING_LISTED_MAX &&
            request->caller.role != ROLE_RUNNER)
            json_array_append_new(missing, describe_missing(request, holding->node));

    for (size_t i = 0; i < ELEMENTSOF(secret->reached_usec); i++) {
        _cleanup_free_ char *key = xasprintf("%u", milestone_percents[i]);

        /* After a restart, or once more nodes need it, a share that was reached has to be confirmed again. */
        bool holds = 100 * secret->confirmed >= milestone_percents[i] * secret->holdings.count;

        json_object_set_new(seconds, key,
                            secret->reached_usec[i] > 0 && holds
                                ? json_seconds(secret->reached_usec[i] - secret->changed_usec)
                                : json_null());
    }
    return JSON_OBJECT({"total", json_count(secret->holdings.count)}, {"confirmed", json_count(secret->confirmed)},
                       {"seconds_to_percent", seconds}, {"missing", missing});
}

static json_t *describe_secret(const Request *request, const void *record) {
    const Secret *secret = record;
    json_t *description, *attachers;
    uint64_t sandboxes = 0;

    if (!is_visible(request, secret))
        return NULL;

    attachers = json_array();
    MAP_FOREACH(const Token, token, &request->api->fleet->tokens)
        if (list_contains(secret->attachers, token->id))
            json_array_append_new(attachers, json_text(token->name));
    MAP_FOREACH(const Holding, holding, &secret->holdings)
        sandboxes += holding->sandboxes;

    description =
        JSON_OBJECT({"name", json_text(secret->name)}, {"version", json_count(secret->version)},
                    {"state", json_text(isempty(secret->ciphertext) ? "revoked"
                                        : secret->is_unreadable     ? "unreadable"
                                                                    : "active")},
                    {"key_id", json_text(secret->key_id)}, {"old_key_id", json_text(secret->old_key_id)},
                    {"unrevoked_keys", json_count(secret_count_unrevoked(secret))}, {"attach", attachers},
                    {"sandboxes", json_count(sandboxes)}, {"author", json_text(secret->author)},
                    {"changed", json_time(secret->changed_usec)}, {"nodes", describe_progress(request, secret)});
    json_object_update_new(description, terms_describe(&secret->parsed));
    json_object_set_new(description, "free_fields", json_texts(&secret->parsed.free_fields));
    return description;
}

static int list_secrets(Request *request) {
    return request_reply_list(request, "secrets", &request->api->fleet->secrets, describe_secret);
}

static int show_secret(Request *request) {
    Secret *secret;
    int r = find(request, request->parameter, &secret);

    return r < 0 ? r : request_reply(request, 200, describe_secret(request, secret));
}

typedef struct SecretBody {
    Document own; /* the keys that are not terms */
    const char *value, *key_id;
    Vector attach;
    char *attachers;
    Terms terms;
} SecretBody;

static void secret_body_done(SecretBody *body) {
    if (body->value)
        explicit_bzero((char *)body->value, strlen(body->value));
    document_done(&body->own);
    vector_done(&body->attach);
    free(body->attachers);
    terms_done(&body->terms);
}

static const Field body_fields[] = {
    {"attach", FIELD_LIST, offsetof(SecretBody, attach), .max = NAME_LENGTH_MAX},
    {"value", FIELD_TEXT, offsetof(SecretBody, value), .max = SECRET_VALUE_MAX},
    {"key_id", FIELD_TEXT, offsetof(SecretBody, key_id), .max = KEY_ID_LENGTH_MAX},
    {0},
};

/* Leaves only the terms in the request's body. A parser's error would quote what it stumbled on. */
static int read_body(Request *request, const Field *fields, SecretBody *body) {
    Buffer *bytes = http_body(request->http);
    int r = request_parse_body(request);

    explicit_bzero(buffer_text(bytes), bytes->size);
    if (r < 0 || !json_is_object(request->body.root))
        return error_set(&request->error, -EINVAL, "the request is not a JSON object");

    body->own = (Document){request->body.name, json_object()};
    for (const Field *field = fields; field->key; field++)
        if (json_object_set(body->own.root, field->key, json_object_get(request->body.root, field->key)) == 0)
            json_object_del(request->body.root, field->key);

    r = schema_read(&body->own, fields, body, &request->error);
    if (r >= 0 && !isempty(body->value) && body->key_id && strstr(body->key_id, body->value))
        return document_error(&body->own, "key_id", &request->error, "is shown to others, and must not hold the value");
    return r;
}

/* By id, because a revoked token's name can be given to another. */
static int read_attachers(Request *request, SecretBody *body) {
    _cleanup_vector_ Vector ids = {0};

    VECTOR_FOREACH(const char, name, &body->attach) {
        const Token *token = token_find_by_name(request->api->fleet, name);

        if (!token || token->role == ROLE_VIEWER || token->role == ROLE_JOIN)
            return document_error(&body->own, "attach", &request->error,
                                  "names %s, which is no token that can make sandboxes", name);
        vector_push(&ids, token->id);
    }

    body->attachers = strings_join(&ids, ",");
    return 0;
}

static int commit(Request *request, const SecretBody *body) {
    SecretChange change = {body->value,     body->key_id,         body->terms.variable ? &body->terms : NULL,
                           body->attachers, request->caller.name, streq(http_method(request->http), "PUT")};
    Fleet *fleet = request->api->fleet;
    int r = secret_change(fleet, request->api->vault, request->parameter, &change, now_realtime(), &request->error);

    return r < 0 ? r
                 : request_reply(request, r > 0 ? 201 : 200,
                                 describe_secret(request, map_get(&fleet->secrets, request->parameter)));
}

static int set_secret(Request *request) {
    _cleanup_(secret_body_done) SecretBody body = {0};
    int r;

    r = request_check_name(request) ?: read_body(request, body_fields, &body) ?: read_attachers(request, &body);
    return r ?: terms_read(&request->body, &body.terms, &request->error) ?: commit(request, &body);
}

static int amend_secret(Request *request) {
    _cleanup_(secret_body_done) SecretBody body = {0};
    Secret *secret;
    int r;

    r = find(request, request->parameter, &secret) ?: read_body(request, body_fields, &body);
    if (r >= 0 && json_is_array(json_at(body.own.root, "attach")))
        r = read_attachers(request, &body);
    if (r < 0)
        return r;

    json_object_update_missing_new(request->body.root, terms_describe(&secret->parsed));
    return terms_read(&request->body, &body.terms, &request->error) ?: commit(request, &body);
}

static int rotate_secret(Request *request) {
    _cleanup_(secret_body_done) SecretBody body = {0};
    int r;

    r = find(request, request->parameter, &(Secret *){NULL}) ?: read_body(request, body_fields + 1, &body);
    r = r ?: schema_read(&request->body, (const Field[]){{0}}, &body, &request->error);
    if (r >= 0 && !body.value)
        return document_error(&body.own, "value", &request->error, "is required");
    return r ?: commit(request, &body);
}

static int revoke_secret(Request *request) {
    Secret *secret;
    int r;

    r = request_read_body(request, (const Field[]){{0}}, request);
    if (r >= 0)
        r = find(request, request->parameter, &secret);
    if (r < 0)
        return r;

    secret_revoke(request->api->fleet, secret, request->caller.name, now_realtime());
    return request_reply(request, 200, describe_secret(request, secret));
}

/* What happens at a provider is known only on the operator's word. */
static int note_revoked_upstream(Request *request) {
    static const Field fields[] = {{"version", FIELD_COUNT, 0, .min = 1, .max = INT64_MAX}, {0}};
    uint64_t version = ALL_OLD_VERSIONS;
    Secret *secret;
    int r;

    r = request_read_body(request, fields, &version);
    if (r < 0)
        return r;

    r = find(request, request->parameter, &secret);
    if (r < 0)
        return r;

    rotations_note_version_revoked(request->api->fleet, secret, version);
    return request_reply(request, 200, describe_secret(request, secret));
}

static int remove_secret(Request *request) {
    Secret *secret;
    int r = find(request, request->parameter, &secret) ?: secret_remove(request->api->fleet, secret, &request->error);

    return r < 0 ? r : request_reply(request, 200, json_build("{ss}", "name", request->parameter));
}

const Route secret_routes[] = {
    {"GET", "/v1/secrets", FOR_ANYONE, list_secrets, QUERY(PAGING, "state"), .is_bulk = true},
    {"GET", "/v1/secrets/*", FOR_ANYONE, show_secret},
    {"PUT", "/v1/secrets/*", FOR_ADMINS, set_secret},
    {"PATCH", "/v1/secrets/*", FOR_ADMINS, amend_secret},
    {"DELETE", "/v1/secrets/*", FOR_ADMINS, remove_secret},
    {"POST", "/v1/secrets/*/rotate", FOR_OPERATORS, rotate_secret},
    {"POST", "/v1/secrets/*/revoke", FOR_OPERATORS, revoke_secret},
    {"POST", "/v1/secrets/*/revoked-upstream", FOR_OPERATORS, note_revoked_upstream},
    {0},
};
