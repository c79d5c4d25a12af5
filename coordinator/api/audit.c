/* Reading the audit log. */
#include "coordinator/journal/audit.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/store/queries.h"

#define PAGE_DEFAULT 1000
#define PAGE_MAX 10000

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
    uint64_t before = INT64_MAX;
    Reading *reading;

    if (request_query_count(request, "before", 1, INT64_MAX, &before) < 0 ||
        request_query_flag(request, "newest_first", &query.is_newest_first) < 0 ||
        request_query_count(request, "after", 0, INT64_MAX, &query.after) < 0 ||
        request_query_count(request, "limit", 1, PAGE_MAX, &query.limit) < 0 ||
        request_query_count(request, "incident", 1, INT64_MAX, &query.incident) < 0)
        return -EINVAL;

    query.last = MIN(query.last, before - 1);
    reading = new0(Reading);
    reading->request = request;
    reading->head = describe_place(identity->audit_count, identity->audit_hash);
    store_read_audit(request->api->store, &query, send_entries, reading);
    return 0;
}

const Route audit_routes[] = {
    {"GET", "/v1/audit", MAY_READ_FLEET, list_entries, QUERY("after", "before", "newest_first", "limit", "incident"),
     .is_bulk = true},
    {0},
};
