/* Feeds. */
#include "coordinator/api/api.h"
#include "lib/base/http-client.h"
#include "lib/base/text.h"

static json_t *describe_feed(const Request *request, const void *record) {
    const FeedSource *source = record;
    json_t *defects = NULL;

    json_parse("", source->defects, strlen(source->defects), &defects, NULL);
    return JSON_OBJECT({"name", json_text(source->name)}, {"kind", json_text(feed_kind_names[source->kind])},
                       {"url", json_text(source->url)}, {"revision", json_text(source->revision)},
                       {"records", json_count(source->records)}, {"kept", json_count(source->kept)},
                       {"synced", json_time(source->synced_usec)}, {"as_of", json_time(source->as_of_usec)},
                       {"stale", json_boolean(feed_is_stale(source->kind, source->as_of_usec, now_realtime()))},
                       {"error", json_text(source->error)}, {"defects", defects ?: json_array()});
}

static int list_feeds(Request *request) {
    return request_reply_list(request, "feeds", &request->api->fleet->feeds, describe_feed);
}

static void on_synced(const FeedSource *source, int result, const Error *error, void *userdata) {
    Request *request = userdata;

    request->error = *error;
    if (result < 0)
        request_fail(request, result);
    else
        request_reply(request, 200, describe_feed(request, source));
}

static int begin_sync(Request *request, SyncRequest sync) {
    sync.done = on_synced;
    sync.userdata = request;
    return sync_start(request->api->syncer, &sync, &request->error);
}

static int add_feed(Request *request) {
    static const Field fields[] = {
        {"name", FIELD_NAME, offsetof(SyncRequest, name), .required = true},
        {"url", FIELD_TEXT, offsetof(SyncRequest, url), .required = true},
        {"kind", FIELD_CHOICE, offsetof(SyncRequest, kind), .choices = feed_kind_names},
        {0},
    };
    SyncRequest sync = {0};
    int r;

    r = request_read_body(request, fields, &sync);
    if (r < 0)
        return r;

    /* Viewers can read a feed's URL. */
    if (!is_http_url(sync.url) || url_has_credentials(sync.url))
        return document_error(&request->body, "url", &request->error,
                              "must start with https:// or http://, and hold no password");
    return begin_sync(request, sync);
}

static int upload_feed(Request *request) {
    int kind = request_query_choice(request, "kind", feed_kind_names);
    int r = kind < 0 ? kind : request_check_name(request);

    return r < 0 ? r
                 : begin_sync(request,
                              (SyncRequest){request->parameter, (FeedKind)kind, .path = http_body_path(request->http)});
}

static int find_feed(Request *request, FeedSource **ret) {
    *ret = map_get(&request->api->fleet->feeds, request->parameter);
    return *ret ? 0
                : error_set(&request->error, -ENOENT, "there is no feed %.80s; see `refit feed status`",
                            request->parameter);
}

static int sync_feed(Request *request) {
    FeedSource *source;
    int r = find_feed(request, &source);

    if (r < 0)
        return r;
    if (isempty(source->url))
        return error_set(&request->error, -EBUSY,
                         "feed %s was uploaded, and has no URL; add it again to bring it up to date", source->name);

    return begin_sync(request, (SyncRequest){source->name, source->kind, source->url});
}

static int remove_feed(Request *request) {
    FeedSource *source;
    int r;

    r = find_feed(request, &source);
    if (r >= 0)
        r = sync_remove_feed(request->api->syncer, source, &request->error);
    return r < 0 ? r : request_reply(request, 200, json_build("{ss}", "name", request->parameter));
}

const Route feed_routes[] = {
    {"GET", "/v1/feeds", FOR_VIEWERS, list_feeds, QUERY(PAGING, "kind")},
    {"POST", "/v1/feeds", FOR_OPERATORS, add_feed},
    {"PUT", "/v1/feeds/*", FOR_OPERATORS, upload_feed, QUERY("kind"), FEED_SIZE_MAX},
    {"DELETE", "/v1/feeds/*", FOR_OPERATORS, remove_feed},
    {"POST", "/v1/feeds/*/sync", FOR_OPERATORS, sync_feed},
    {0},
};
