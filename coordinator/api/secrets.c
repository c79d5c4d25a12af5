/* Secrets. No reply, and no error, holds a value. */
#include "coordinator/secrets/secrets.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/lists.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/incident/rotations.h"
#include "coordinator/secrets/grants.h"
#include "lib/base/text.h"

#define KEY_ID_LENGTH_MAX 255
#define MISSING_LISTED_MAX 100

static int find(Request *request, Secret **ret) {
    return secret_find(request->api->fleet, &request->caller, request->parameter, ret, &request->error);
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

static const char *name_state(const Secret *secret) {
    if (isempty(secret->ciphertext))
        return "revoked";
    return secret->is_unreadable ? "unreadable" : "active";
}

static json_t *list_tenants(const Request *request, const Secret *secret) {
    _cleanup_vector_ Vector names = {0};

    MAP_FOREACH(const Tenant, tenant, &request->api->fleet->tenants)
        if (caller_sees(&request->caller, tenant->id) && secret_is_given_to(secret, tenant))
            vector_push(&names, tenant->name);
    strings_sort(&names);
    return json_texts(&names);
}

static uint64_t count_users(const Request *request, const Secret *secret) {
    const Tenant *tenant = caller_tenant(request->api->fleet, &request->caller);
    uint64_t count = 0;

    if (tenant)
        MAP_FOREACH(const Sandbox, sandbox, &tenant->sandboxes)
            count += list_contains(text_or(sandbox->counted_secrets, ""), secret->name);
    else
        MAP_FOREACH(const Holding, holding, &secret->holdings)
            count += holding->sandboxes;
    return count;
}

static json_t *describe_secret(const Request *request, const void *record) {
    const Secret *secret = record;
    json_t *description, *attachers;

    if (!secret_is_visible(request->api->fleet, secret, &request->caller))
        return NULL;

    attachers = json_array();
    MAP_FOREACH(const Token, token, &request->api->fleet->tokens)
        if (list_contains(secret->attachers, token_owner(token)) && caller_sees(&request->caller, token_owner(token)))
            json_array_append_new(attachers, json_text(token->name));

    description = JSON_OBJECT(
        {"name", json_text(secret->name)}, {"version", json_count(secret->version)},
        {"state", json_text(name_state(secret))}, {"key_id", json_text(secret->key_id)},
        {"old_key_id", json_text(secret->old_key_id)}, {"unrevoked_keys", json_count(secret_count_unrevoked(secret))},
        {"attach", attachers}, {"tenants", list_tenants(request, secret)},
        {"sandboxes", json_count(count_users(request, secret))}, {"author", json_text(secret->author)},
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
    int r;

    r = find(request, &secret);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_secret(request, secret));
}

typedef struct SecretBody {
    Document own; /* the keys that are not terms */
    const char *value, *key_id;
    Vector attach;
    Terms terms;
} SecretBody;

static void secret_body_done(SecretBody *body) {
    if (body->value)
        explicit_bzero((char *)body->value, strlen(body->value));
    document_done(&body->own);
    vector_done(&body->attach);
    terms_done(&body->terms);
}

static const Field body_fields[] = {
    {"attach", FIELD_LIST, offsetof(SecretBody, attach), .max = NAME_LENGTH_MAX},
    {"value", FIELD_TEXT, offsetof(SecretBody, value), .max = SECRET_VALUE_MAX},
    {"key_id", FIELD_TEXT, offsetof(SecretBody, key_id), .max = KEY_ID_LENGTH_MAX},
    {0},
};

/* All but "attach". */
static const Field *const rotation_fields = body_fields + 1;

/* Leaves only the terms in the request's body. The parser's own error is not passed on, since it may quote the value.
 */
static int read_body(Request *request, const Field *fields, SecretBody *body) {
    Buffer *bytes = http_body(request->http);
    int r = request_parse_body(request);

    explicit_bzero(buffer_text(bytes), bytes->size);
    if (r < 0 || !json_is_object(request->body.root))
        return error_set(&request->error, -EINVAL, "the request is not a JSON object");

    body->own = (Document){.name = request->body.name, .root = json_object()};
    for (const Field *field = fields; field->key; field++)
        if (json_object_set(body->own.root, field->key, json_object_get(request->body.root, field->key)) == 0)
            json_object_del(request->body.root, field->key);

    return schema_read(&body->own, fields, body, &request->error);
}

/* `change` says what beside the value and its id is to change. */
static int commit(Request *request, const SecretBody *body, SecretChange change) {
    int r;

    change.value = body->value;
    change.key_id = body->key_id;
    r = secret_change(request->api->fleet, &request->caller, request->api->vault, request->parameter, &change,
                      &request->error);
    if (r < 0)
        return r;

    return request_reply(request, r > 0 ? 201 : 200,
                         describe_secret(request, map_get(&request->api->fleet->secrets, request->parameter)));
}

static int set_secret(Request *request) {
    _cleanup_(secret_body_done) SecretBody body = {0};
    int r;

    r = request_check_name(request);
    if (r < 0)
        return r;

    r = read_body(request, body_fields, &body);
    if (r < 0)
        return r;

    r = terms_read(&request->body, &body.terms, &request->error);
    if (r < 0)
        return r;

    return commit(request, &body,
                  (SecretChange){.terms = &body.terms, .attachers = &body.attach, .replaces_terms = true});
}

static int amend_secret(Request *request) {
    _cleanup_(secret_body_done) SecretBody body = {0};
    SecretChange change = {.terms = &body.terms};
    Secret *secret;
    int r;

    r = find(request, &secret);
    if (r < 0)
        return r;

    r = read_body(request, body_fields, &body);
    if (r < 0)
        return r;

    json_object_update_missing_new(request->body.root, terms_describe(&secret->parsed));
    r = terms_read(&request->body, &body.terms, &request->error);
    if (r < 0)
        return r;

    if (json_is_array(json_at(body.own.root, "attach")))
        change.attachers = &body.attach;
    return commit(request, &body, change);
}

static int rotate_secret(Request *request) {
    static const Field no_terms[] = {{0}};
    _cleanup_(secret_body_done) SecretBody body = {0};
    Secret *secret;
    int r;

    r = find(request, &secret);
    if (r < 0)
        return r;

    r = read_body(request, rotation_fields, &body);
    if (r < 0)
        return r;

    r = schema_read(&request->body, no_terms, &body, &request->error);
    if (r < 0)
        return r;

    if (!body.value)
        return document_error(&body.own, "value", &request->error, "is required");
    return commit(request, &body, (SecretChange){0});
}

static int revoke_secret(Request *request) {
    Secret *secret;
    int r;

    r = request_read_empty_body(request);
    if (r < 0)
        return r;

    r = find(request, &secret);
    if (r < 0)
        return r;

    r = secret_revoke(request->api->fleet, &request->caller, secret, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_secret(request, secret));
}

static int note_revoked_upstream(Request *request) {
    static const Field fields[] = {{"version", FIELD_COUNT, .min = 1, .max = INT64_MAX}, {0}};
    uint64_t version = ALL_OLD_VERSIONS;
    Secret *secret;
    int r;

    r = request_read_body(request, fields, &version);
    if (r < 0)
        return r;

    r = find(request, &secret);
    if (r < 0)
        return r;

    r = secret_confirm_revoked(request->api->fleet, &request->caller, secret, version, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_secret(request, secret));
}

static int remove_secret(Request *request) {
    Secret *secret;
    int r;

    r = find(request, &secret);
    if (r < 0)
        return r;

    r = secret_remove(request->api->fleet, &request->caller, secret, &request->error);
    if (r < 0)
        return r;

    return request_reply_removed(request);
}

const Route secret_routes[] = {
    {"GET", "/v1/secrets", MAY_READ_OWN, list_secrets, QUERY(PAGING, "state"), .is_bulk = true},
    {"GET", "/v1/secrets/*", MAY_READ_OWN, show_secret},
    {"PUT", "/v1/secrets/*", MAY_ADMINISTER, set_secret},
    {"PATCH", "/v1/secrets/*", MAY_ADMINISTER, amend_secret},
    {"DELETE", "/v1/secrets/*", MAY_ADMINISTER, remove_secret},
    {"POST", "/v1/secrets/*/rotate", MAY_OPERATE, rotate_secret},
    {"POST", "/v1/secrets/*/revoke", MAY_OPERATE, revoke_secret},
    {"POST", "/v1/secrets/*/revoked-upstream", MAY_OPERATE, note_revoked_upstream},
    {0},
};
