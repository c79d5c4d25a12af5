#include "coordinator/api/events.h"

#include "coordinator/api/arguments.h"
#include "coordinator/api/lists.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/journal/events.h"
#include "lib/base/text.h"

#define PAGE_EVENTS 1000
#define FOLLOWERS_MAX 512
#define BACKLOG_MAX (256 * KIB)

/* Only a write shows that a client has vanished. */
#define IDLE_USEC (15 * USEC_PER_SEC)

typedef struct Follower {
    Api *api;
    HttpRequest *http;
    Caller caller;
    uint64_t after;
    usec_t written_usec;
} Follower;

static void forget(void *userdata) {
    _cleanup_free_ Follower *follower = userdata;

    vector_remove(&follower->api->followers, follower);
}

/* Takes `line`. */
static void write_line(Follower *follower, json_t *line) {
    _cleanup_free_ char *text = json_format(line, false);

    json_decref(line);
    http_stream_write(follower->http, text, strlen(text));
    http_stream_write(follower->http, "\n", 1);
    follower->written_usec = now_monotonic();
}

static void feed(void *userdata) {
    Follower *follower = userdata;
    const Fleet *fleet = follower->api->fleet;

    for (size_t i = events_after(fleet, follower->after); i < fleet->events.count; i++) {
        const Event *event = fleet->events.items[i];

        if (event->id > follower->api->committed_event || http_stream_backlog(follower->http) > BACKLOG_MAX)
            return;

        follower->after = event->id;
        if (caller_sees(&follower->caller, event->owner))
            write_line(follower, event_describe(event));
    }
}

typedef struct Commit {
    Api *api;
    uint64_t last_event;
} Commit;

static void on_commit(void *userdata) {
    _cleanup_free_ Commit *commit = userdata;

    commit->api->committed_event = commit->last_event;
    api_pass_on_events(commit->api);
}

void api_pass_on_events(Api *api) {
    uint64_t last = events_last_id(api->fleet);

    if (TAKE_VALUE(api->noted_event, last) != last)
        store_after_commit(api->store, on_commit, xmemdup(&(Commit){.api = api, .last_event = last}, sizeof(Commit)));

    for (size_t i = api->followers.count; i-- > 0;) {
        Follower *follower = api->followers.items[i];

        if (!token_hash_is_live(api->fleet, &follower->caller.token_hash)) {
            http_stream_end(follower->http, true);
            forget(follower);
        } else if (now_monotonic() - follower->written_usec > IDLE_USEC && http_stream_backlog(follower->http) == 0)
            write_line(follower, json_object());
        else
            feed(follower);
    }
}

static int follow(Request *request, uint64_t after) {
    Api *api = request->api;
    Follower *follower;

    if (api->followers.count >= FOLLOWERS_MAX)
        return error_set(&request->error, -EBUSY, "%d clients follow the events, which is the limit", FOLLOWERS_MAX);

    follower = new0(Follower);
    *follower = (Follower){.api = api, .http = request->http, .caller = request->caller, .after = after};

    /* These two go with the request. */
    follower->caller.action = NULL;
    follower->caller.detail = NULL;

    vector_push(&api->followers, follower);
    http_stream_start(follower->http, "application/x-ndjson", feed, forget, follower);
    write_line(follower, JSON_OBJECT({"after", json_count(after)}));
    feed(follower);
    request_free(request);
    return 0;
}

static bool is_visible(const Caller *caller, const Event *event) {
    return caller_sees(caller, event->owner);
}

static json_t *list_page(const Request *request, bool is_newest, uint64_t after) {
    const Vector *events = &request->api->fleet->events;
    size_t first = is_newest ? events->count : events_after(request->api->fleet, after);
    json_t *list = json_array();

    for (size_t found = 0; is_newest && first > 0 && found < PAGE_EVENTS; first--)
        found += is_visible(&request->caller, events->items[first - 1]);

    for (size_t i = first; i < events->count && json_array_size(list) < PAGE_EVENTS; i++)
        if (is_visible(&request->caller, events->items[i]))
            json_array_append_new(list, event_describe(events->items[i]));
    return list;
}

static int list_events(Request *request) {
    const char *given = http_query(request->http, "after");
    uint64_t last = events_last_id(request->api->fleet), after = last;
    bool follows = false;
    int r;

    r = request_query_flag(request, "follow", &follows);
    if (r < 0)
        return r;
    if (given && parse_uint(given, &after) < 0)
        return error_set(&request->error, -EINVAL, "\"after\" must be an event's id, or 0");

    if (follows)
        return follow(request, MIN(after, last));
    return request_reply(request, 200, JSON_OBJECT({"events", list_page(request, !given, after)}));
}

static json_t *describe_webhook(const Request *request, const void *record) {
    const Webhook *webhook = record;

    return JSON_OBJECT(
        {"name", json_text(webhook->settings->name)},
        {"format", json_text(webhook_format_names[webhook->settings->format])},
        {"signed", json_boolean(webhook->settings->key.size > 0)}, {"backlog", json_count(webhook_backlog(webhook))},
        {"dropped", json_count(webhook->bookmark->dropped)}, {"error", json_text(webhook->error.message)});
}

static int list_webhooks(Request *request) {
    _cleanup_(map_done) Map by_name = {0};

    VECTOR_FOREACH(const Webhook, webhook, &request->api->webhooks->all)
        map_put(&by_name, webhook->settings->name, webhook);
    return request_reply_list(request, "webhooks", &by_name, describe_webhook);
}

const Route event_routes[] = {
    {"GET", "/v1/events", MAY_READ_OWN, list_events, QUERY("after", "follow"), .is_bulk = true},
    {"GET", "/v1/webhooks", MAY_READ_FLEET, list_webhooks, QUERY(PAGING)},
    {0},
};
