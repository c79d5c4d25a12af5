/* Feeds. */
#include "coordinator/api/arguments.h"
#include "coordinator/api/job.h"
#include "coordinator/api/lists.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"

static json_t *describe_feed(const Request *request, const void *record) {
    const FeedSource *source = record;
    json_t *defects = NULL;

    json_parse("", source->defects, strlen(source->defects), &defects, NULL);
    return JSON_OBJECT({"name", json_text(source->name)}, {"kind", json_text(feed_kind_names[source->kind])},
                       {"url", json_text(source->url)}, {"revision", json_text(source->revision)},
                       {"records", json_count(source->records)}, {"kept", json_count(source->kept)},
                       {"synced", json_time(source->synced_usec)}, {"as_of", json_time(source->as_of_usec)},
                       {"stale", json_boolean(feed_is_stale(source->kind, source->as_of_usec, now_realtime()))},
                       {"error", json_text(source->error)}, {"defects", defects ? defects : json_array()});
}

static int list_feeds(Request *request) {
    return request_reply_list(request, "feeds", &request->api->fleet->feeds, describe_feed);
}

static int render_feed(Request *request, int result, const void *source) {
    return request_reply(request, 200, describe_feed(request, source));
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

    return sync_start(request->api->syncer, &sync, request_await(request, render_feed));
}

static int upload_feed(Request *request) {
    SyncRequest sync = {.name = request->parameter, .path = http_body_path(request->http)};
    int r;

    r = request_check_name(request);
    if (r < 0)
        return r;

    r = request_query_choice(request, "kind", feed_kind_names);
    if (r < 0)
        return r;

    sync.kind = (FeedKind)r;
    return sync_start(request->api->syncer, &sync, request_await(request, render_feed));
}

static int sync_feed(Request *request) {
    FeedSource *source;
    int r;

    r = feed_find(request->api->fleet, request->parameter, &source, &request->error);
    if (r < 0)
        return r;

    return sync_again(request->api->syncer, source, request_await(request, render_feed));
}

static int remove_feed(Request *request) {
    FeedSource *source;
    int r;

    r = feed_find(request->api->fleet, request->parameter, &source, &request->error);
    if (r < 0)
        return r;

    r = sync_remove_feed(request->api->syncer, &request->caller, source, &request->error);
    if (r < 0)
        return r;

    return request_reply_removed(request);
}

typedef struct WantedJob {
    BackgroundJob job;
    Vector kernels;
} WantedJob;

static int run_wanted(BackgroundJob *job) {
    json_t *wanted;
    int r;

    r = advisor_list_wanted_diffs(job->request->api->advisor, &((WantedJob *)job)->kernels, &wanted,
                                  &job->request->error);
    if (r < 0)
        return r;

    job->reply = JSON_OBJECT({"wanted", wanted});
    return 0;
}

static void release_kernels(BackgroundJob *job) {
    strings_done(&((WantedJob *)job)->kernels);
}

static int list_wanted(Request *request) {
    WantedJob asked = {.job = {.request = request, .run = run_wanted, .release = release_kernels},
                       .kernels = advisor_list_current_kernels(request->api->fleet)};

    return job_submit(xmemdup(&asked, sizeof(asked)));
}

const Route feed_routes[] = {
    {"GET", "/v1/wanted-diffs", MAY_READ_FLEET, list_wanted, .is_bulk = true},
    {"GET", "/v1/feeds", MAY_READ_FLEET, list_feeds, QUERY(PAGING, "kind")},
    {"POST", "/v1/feeds", MAY_OPERATE, add_feed},
    {"PUT", "/v1/feeds/*", MAY_OPERATE, upload_feed, QUERY("kind"), .upload_limit = FEED_SIZE_MAX},
    {"DELETE", "/v1/feeds/*", MAY_OPERATE, remove_feed},
    {"POST", "/v1/feeds/*/sync", MAY_OPERATE, sync_feed},
    {0},
};
