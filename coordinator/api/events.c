#include "coordinator/api/events.h"

#include "coordinator/access/load.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/lists.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/journal/events.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"

#define PAGE_EVENTS 1000
#define BACKLOG_MAX (256 * KIB)

/* Only a write shows that a client has vanished. */
#define IDLE_USEC (15 * USEC_PER_SEC)

/* Whose events are wanted. */
typedef struct Audience {
    Caller caller;
    char sandbox[FULL_NAME_LENGTH_MAX + 1]; /* its full name; "" for all */
    usec_t since_usec;                      /* when that was made, since an earlier one may have had its name */
} Audience;

static bool is_visible(const Audience *audience, const Event *event) {
    if (!isempty(audience->sandbox) &&
        (isempty(event->owner) || event->time_usec < audience->since_usec || !streq(event->subject, audience->sandbox)))
        return false;
    return caller_sees(&audience->caller, event->owner);
}

typedef struct Follower {
    Api *api;
    HttpRequest *http;
    Audience audience;
    Slice slice;
    uint64_t after;
    usec_t written_usec;
} Follower;

static void forget(void *userdata) {
    _cleanup_free_ Follower *follower = userdata;

    vector_remove(&follower->api->followers, follower);
    load_give_back(&follower->slice);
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
        if (is_visible(&follower->audience, event))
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

        if (!caller_is_live(api->fleet, &follower->audience.caller)) {
            http_stream_end(follower->http, true);
            forget(follower);
        } else if (now_monotonic() - follower->written_usec > IDLE_USEC && http_stream_backlog(follower->http) == 0)
            write_line(follower, json_object());
        else
            feed(follower);
    }
}

static int follow(Request *request, const Audience *audience, uint64_t after) {
    Api *api = request->api;
    Follower *follower;
    Slice slice;
    int r;

    r = load_take(api->fleet, &request->caller, LOAD_FOLLOWERS, 1, &slice, &request->error);
    if (r < 0)
        return r;

    follower = new0(Follower);
    *follower = (Follower){.api = api, .http = request->http, .audience = *audience, .slice = slice, .after = after};

    /* These two go with the request. */
    follower->audience.caller.action = NULL;
    follower->audience.caller.detail = NULL;

    vector_push(&api->followers, follower);
    http_stream_start(follower->http, "application/x-ndjson", feed, forget, follower);
    write_line(follower, JSON_OBJECT({"after", json_count(after)}));
    feed(follower);
    request_free(request);
    return 0;
}

static int read_audience(Request *request, Audience *audience) {
    const char *name = http_query(request->http, "sandbox");
    Sandbox *sandbox;
    int r;

    audience->caller = request->caller;
    if (!name)
        return 0;

    r = sandbox_find(request->api->fleet, &request->caller, name, &sandbox, &request->error);
    if (r < 0)
        return r;

    STRING_COPY(audience->sandbox, sandbox->name);
    audience->since_usec = sandbox->created_usec;
    return 0;
}

static json_t *list_page(const Request *request, const Audience *audience, bool is_newest, uint64_t after) {
    const Vector *events = &request->api->fleet->events;
    size_t first = is_newest ? events->count : events_after(request->api->fleet, after);
    json_t *list = json_array();

    for (size_t found = 0; is_newest && first > 0 && found < PAGE_EVENTS; first--)
        found += is_visible(audience, events->items[first - 1]);

    for (size_t i = first; i < events->count && json_array_size(list) < PAGE_EVENTS; i++)
        if (is_visible(audience, events->items[i]))
            json_array_append_new(list, event_describe(events->items[i]));
    return list;
}

static int list_events(Request *request) {
    const char *given = http_query(request->http, "after");
    uint64_t last = events_last_id(request->api->fleet), after = last;
    Audience audience = {0};
    bool follows = false;
    int r;

    r = request_query_flag(request, "follow", &follows);
    if (r < 0)
        return r;
    if (given && parse_uint(given, &after) < 0)
        return error_set(&request->error, -EINVAL, "\"after\" must be an event's id, or 0");

    r = read_audience(request, &audience);
    if (r < 0)
        return r;

    if (follows)
        return follow(request, &audience, MIN(after, last));
    return request_reply(request, 200, JSON_OBJECT({"events", list_page(request, &audience, !given, after)}));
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
    {"GET", "/v1/events", MAY_READ_OWN, list_events, QUERY("after", "follow", "sandbox"), .is_bulk = true},
    {"GET", "/v1/webhooks", MAY_READ_FLEET, list_webhooks, QUERY(PAGING)},
    {0},
};
