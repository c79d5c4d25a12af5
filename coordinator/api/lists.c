#include "coordinator/api/lists.h"

#include "coordinator/api/arguments.h"
#include "coordinator/api/reply.h"
#include "coordinator/fleet/traces.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"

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
        {"sandboxes", "health", health_names + 1},
        {"sandboxes", "state",
         QUERY("starting", "running", "swapping", "stopping", "stopped", "failed", "removing", "freezing", "frozen")},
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
        .node = http_query(request->http, "node"),
        .policy = http_query(request->http, "policy"),
        .channel = http_query(request->http, "channel"),
    };

    return fleet_check_mentions(request->api->fleet, &request->caller, &mentions, &request->error);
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
        if (!streq(text, wanted))
            return false;
    }
    return true;
}

static int compare_keys(const void *a, const void *b) {
    return strcmp(((const MapEntry *)a)->key, ((const MapEntry *)b)->key);
}

static int read_paging(Request *request, const char *key, uint64_t *limit, Buffer *after) {
    const char *cursor = http_query(request->http, "cursor");

    if (request_query_count(request, "limit", 1, PAGE_MAX, limit) < 0 || check_filters(request, key) < 0)
        return -EINVAL;
    if (check_named_filters(request) < 0)
        return -ENOENT;
    if (!isempty(cursor) && base64url_decode(cursor, after) < 0)
        return error_set(&request->error, -EINVAL, "\"cursor\" must be the \"next\" of an earlier page");
    return 0;
}

static bool comes_after(const MapEntry *entry, Buffer *after) {
    return after->size == 0 || strcmp(entry->key, buffer_text(after)) > 0;
}

int request_page(Request *request, const char *key, const Map *records, Describer describe, json_t **ret) {
    const char *last = NULL;
    _cleanup_json_ json_t *rows = json_array();
    _cleanup_vector_ Vector entries = {0};
    _cleanup_buffer_ Buffer after = {0};
    _cleanup_free_ char *next = NULL;
    uint64_t limit = PAGE_DEFAULT;
    int r;

    r = read_paging(request, key, &limit, &after);
    if (r < 0)
        return r;

    ARRAY_FOREACH(entry, records->entries, records->count)
        if (comes_after(entry, &after))
            vector_push(&entries, entry);
    vector_sort(&entries, compare_keys);

    VECTOR_FOREACH(const MapEntry, entry, &entries) {
        _cleanup_json_ json_t *row = describe(request, entry->value);

        if (!row || !passes_filters(request, row))
            continue;
        if (last && json_array_size(rows) == limit) {
            next = base64url_encode(last, strlen(last));
            break;
        }
        json_array_append(rows, row);
        last = entry->key;
    }

    *ret = JSON_OBJECT({key, TAKE_PTR(rows)}, {"next", json_text(next)});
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

/* Keeps only the first that are wanted, with one to spare that shows whether there is a next page. */
int request_reply_long_list(Request *request, const char *key, const Map *records,
                            bool (*is_wanted)(const void *record, const void *userdata), const void *userdata,
                            Describer describe) {
    _cleanup_vector_ Vector entries = {0};
    _cleanup_buffer_ Buffer after = {0};
    _cleanup_(map_done) Map first = {0};
    uint64_t limit = PAGE_DEFAULT;
    const MapEntry *bound = NULL;
    int r;

    r = read_paging(request, key, &limit, &after);
    if (r < 0)
        return r;

    ARRAY_FOREACH(entry, records->entries, records->count) {
        if (comes_after(entry, &after) && (!bound || compare_keys(entry, bound) < 0) &&
            is_wanted(entry->value, userdata))
            vector_push(&entries, entry);
        if (entries.count > 2 * limit + 1) {
            vector_sort(&entries, compare_keys);
            entries.count = limit + 1;
            bound = entries.items[limit];
        }
    }

    VECTOR_FOREACH(const MapEntry, entry, &entries)
        map_put(&first, entry->key, entry->value);
    return request_reply_list(request, key, &first, describe);
}
