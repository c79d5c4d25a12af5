/* The audit log: what a request adds to it, and reading it. */
#include "coordinator/fleet/audit.h"

#include "coordinator/api/api.h"
#include "coordinator/incident/drills.h"
#include "lib/base/text.h"

#define PAGE_DEFAULT 1000
#define PAGE_MAX 10000

/* A tenant's command or environment may hold anything. */
static char *describe_body(const Request *request) {
    static const char *const withheld[] = {"value", "environment", "command", "health", "pre_stop", "signature"};
    _cleanup_json_ json_t *body = json_is_object(request->body.root) ? json_copy(request->body.root) : json_object();

    for (const char *const *name = request->route->query; name && *name; name++)
        if (http_query(request->http, *name))
            json_object_set_new(body, *name, json_text(http_query(request->http, *name)));
    ARRAY_FOREACH(key, withheld, ELEMENTSOF(withheld))
        if (json_object_get(body, *key))
            json_object_set_new(body, *key, json_text("(withheld)"));
    return json_object_size(body) > 0 ? json_format(body, false) : NULL;
}

static char *name_subject(const Request *request, const json_t *reply) {
    const json_t *name;

    if (request->parameter && strchr(request->route->path, '*'))
        return xstrdup(request->parameter);
    if (json_is_integer(json_at(reply, "id")))
        return xasprintf("%" PRIu64, json_count_at(reply, "id"));

    name = json_at(reply, "name") ?: json_at(request->body.root, "name");
    return xstrdup(json_string_value(name ?: json_at(reply, "digest") ?: json_at(reply, "id")) ?: "");
}

void request_audit(Request *request, const json_t *reply) {
    _cleanup_free_ char *action = NULL, *subject = NULL, *detail = NULL;
    const Route *route = request->route;
    Fleet *fleet = request->api->fleet;
    const Incident *drill;

    if (TAKE_VALUE(request->is_audited, true) || route->audit == AUDIT_OWN ||
        (route->audit == AUDIT_UNLESS_GET && streq(route->method, "GET")))
        return;

    action = xasprintf("%s %s", route->method, route->path);
    subject = name_subject(request, reply);
    detail = describe_body(request);
    drill = drill_that_owns(fleet, subject);
    audit_add(fleet,
              &(Deed){isempty(request->caller.name) ? "(join token)" : request->caller.name, action, subject, detail,
                      drill ? drill->id : 0},
              now_realtime());
}

typedef struct Reading {
    Request *request;
    json_t *head;
} Reading;

static json_t *describe_place(uint64_t id, const char *hash) {
    return JSON_OBJECT({"id", json_count(id)}, {"hash", json_text(hash)});
}

static void send_entries(const Vector *entries, const Error *error, void *userdata) {
    _cleanup_free_ Reading *reading = userdata;
    const Identity *identity = reading->request->api->fleet->identity;
    json_t *list;

    if (!entries) {
        json_decref(reading->head);
        request_fail(reading->request, error_set(&reading->request->error, -EIO, "%s", error->message));
        return;
    }

    list = json_array();
    VECTOR_FOREACH(const AuditEntry, entry, entries)
        json_array_append_new(list, audit_describe(entry));
    request_reply(reading->request, 200,
                  JSON_OBJECT({"entries", list}, {"head", reading->head},
                              {"base", describe_place(identity->audit_base, identity->audit_base_hash)}));
}

static int list_entries(Request *request) {
    const Identity *identity = request->api->fleet->identity;
    AuditQuery query = {.limit = PAGE_DEFAULT, .last = identity->audit_count};

    if (request_query_count(request, "after", 0, INT64_MAX, &query.after) < 0 ||
        request_query_count(request, "limit", 1, PAGE_MAX, &query.limit) < 0 ||
        request_query_count(request, "incident", 1, INT64_MAX, &query.incident) < 0)
        return -EINVAL;

    store_read_audit(
        request->api->store, &query, send_entries,
        xmemdup(&(Reading){request, describe_place(identity->audit_count, identity->audit_hash)}, sizeof(Reading)));
    return 0;
}

const Route audit_routes[] = {
    {"GET", "/v1/audit", FOR_VIEWERS, list_entries, QUERY("after", "limit", "incident"), .is_bulk = true},
    {0},
};
