#include "coordinator/api/lists.h"

#include "coordinator/api/arguments.h"
#include "coordinator/api/reply.h"
#include "coordinator/fleet/traces.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"

#define PAGE_DEFAULT 1000
#define PAGE_MAX 10000

void keyed_list_add(KeyedList *list, char *key, const void *record) {
    vector_push(&list->keys, key);
    map_put(&list->records, key, record);
}

void keyed_list_done(KeyedList *list) {
    map_done(&list->records);
    strings_done(&list->keys);
}

/* A misspelt filter would give an empty list, which reads as all being well. */
static int check_filters(Request *request, const char *key) {
    const struct {
        const char *list, *parameter;
        const char *const *choices;
    } filters[] = {
        {"alarms", "kind", alarm_kind_names},
        {"feeds", "kind", feed_kind_names},
        {"incidents", "state", QUERY("open", "closed")},
        {"incidents", "drill", QUERY("false", "true")},
        {"nodes", "service", service_names},
        {"nodes", "state", presence_names},
        {"rollouts", "state",
         QUERY("staging", "moving", "paused", "rolling-back", "done", "halted", "aborted", "superseded",
               "rolled-back")},
        {"secrets", "state", QUERY("active", "revoked", "unreadable")},
        {"tokens", "role", role_names},
    };

    ARRAY_FOREACH(filter, filters, ELEMENTSOF(filters))
        if (streq(filter->list, key) && request_query_choice(request, filter->parameter, filter->choices) < 0)
            return -EINVAL;
    return 0;
}

/* The same goes for a filter that names something which does not exist, and has left no trace. */
static int check_named_filters(Request *request) {
    const Mentions mentions = {
        .sandbox = http_query(request->http, "sandbox"),
        .tenant = http_query(request->http, "tenant"),
        .node = http_query(request->http, "node"),
        .policy = http_query(request->http, "policy"),
        .channel = http_query(request->http, "channel"),
    };

    return fleet_check_mentions(request->api->fleet, &request->caller, &mentions, &request->error);
}

static bool names_sandbox(const char *mention, const json_t *row) {
    _cleanup_free_ char *full_name = full_name_make(json_text_at(row, "tenant"), json_text_at(row, "sandbox"));

    return mention_matches(mention, full_name);
}

/* A parameter that is named as one of a row's keys must equal it. */
static bool passes_filters(const Request *request, const json_t *row) {
    for (const char *const *name = request->route->query; *name; name++) {
        const char *wanted = http_query(request->http, *name);
        const json_t *value = json_object_get(row, *name);
        _cleanup_free_ char *text = NULL;

        if (!wanted || !value)
            continue;

        text = json_is_string(value) ? xstrdup(json_string_value(value)) : must(json_dumps(value, JSON_ENCODE_ANY));
        if (streq(*name, "sandbox") ? !names_sandbox(wanted, row) : !streq(text, wanted))
            return false;
    }
    return true;
}

static int compare_keys(const void *a, const void *b) {
    return strcmp(((const MapEntry *)a)->key, ((const MapEntry *)b)->key);
}

int request_read_paging(Request *request, const char *key, Paging *paging) {
    const char *cursor = http_query(request->http, "cursor");

    paging->limit = PAGE_DEFAULT;
    if (request_query_count(request, "limit", 1, PAGE_MAX, &paging->limit) < 0 || check_filters(request, key) < 0)
        return -EINVAL;
    if (check_named_filters(request) < 0)
        return -ENOENT;
    if (!isempty(cursor) && base64url_decode(cursor, &paging->after) < 0)
        return error_set(&request->error, -EINVAL, "\"cursor\" must be the \"next\" of an earlier page");
    return 0;
}

void paging_done(Paging *paging) {
    buffer_done(&paging->after);
}

bool paging_admits(const Paging *paging, const char *key) {
    return paging->after.size == 0 || strcmp(key, paging->after.data) > 0;
}

json_t *page_make(const char *key, json_t *rows, const char *last) {
    _cleanup_free_ char *next = last ? base64url_encode(last, strlen(last)) : NULL;

    return JSON_OBJECT({key, rows}, {"next", json_text(next)});
}

int request_page(Request *request, const char *key, const Map *records, Describer describe, json_t **ret) {
    _cleanup_(paging_done) Paging paging = {0};
    _cleanup_vector_ Vector entries = {0};
    const char *last = NULL;
    bool has_more = false;
    json_t *rows;
    int r;

    r = request_read_paging(request, key, &paging);
    if (r < 0)
        return r;

    ARRAY_FOREACH(entry, records->entries, records->count)
        if (paging_admits(&paging, entry->key))
            vector_push(&entries, entry);
    vector_sort(&entries, compare_keys);

    rows = json_array();
    VECTOR_FOREACH(const MapEntry, entry, &entries) {
        _cleanup_json_ json_t *row = describe(request, entry->value);

        if (!row || !passes_filters(request, row))
            continue;

        has_more = json_array_size(rows) == paging.limit;
        if (has_more)
            break;

        json_array_append(rows, row);
        last = entry->key;
    }

    *ret = page_make(key, rows, has_more ? last : NULL);
    return 0;
}

int request_reply_list(Request *request, const char *key, const Map *records, Describer describe) {
    json_t *page;
    int r;

    r = request_page(request, key, records, describe, &page);
    if (r < 0)
        return r;

    return request_reply(request, 200, page);
}
