/* Kernels and channels. */
#include "coordinator/kernels/kernels.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/describe.h"
#include "coordinator/api/lists.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/jobs/publication.h"
#include "coordinator/kernels/channels.h"
#include "coordinator/model/paths.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define CALLER_DOWNLOADS_MAX 4
#define SLOW_DOWNLOAD_USEC (2 * USEC_PER_MINUTE)

static json_t *describe_kernel(const Request *request, const void *record) {
    const Kernel *kernel = record;
    const Revocation *revocation = map_get(&request->api->fleet->revocations, kernel->digest);
    const Rollout *condemner = rollout_that_condemned(request->api->fleet, kernel->digest);
    json_t *channels = json_array();
    uint64_t sandboxes = 0;

    MAP_FOREACH(const Channel, channel, &request->api->fleet->channels)
        if (streq(channel->kernel, kernel->digest))
            json_array_append_new(channels, json_text(channel->name));
    VECTOR_FOREACH(const Cohort, cohort, &request->api->census->cohorts)
        if (streq(cohort->kernel, kernel->digest) && caller_sees(&request->caller, cohort->tenant))
            sandboxes += cohort->count;

    return JSON_OBJECT({"digest", json_text(kernel->digest)}, {"version", json_text(kernel->version)},
                       {"release", json_text(kernel->release)}, {"signer", json_text(kernel->signer)},
                       {"source_version", json_text(kernel->source_version)}, {"built", json_time(kernel->built_usec)},
                       {"published", json_time(kernel->published_usec)}, {"sandboxes", json_count(sandboxes)},
                       {"current_on", channels}, {"overdue_cves", json_count(kernel->overdue)},
                       {"failed_in_rollout", condemner ? json_count(condemner->id) : json_null()},
                       {"revoked", json_time(revocation ? revocation->revoked_usec : 0)},
                       {"revocation_reason", json_text(revocation ? revocation->reason : "")});
}

static int list_kernels(Request *request) {
    _cleanup_(keyed_list_done) KeyedList list = {0};

    MAP_FOREACH(const Kernel, kernel, &request->api->fleet->kernels)
        keyed_list_add(&list, xasprintf(KEY_NUMBER "%s", kernel->published_usec, kernel->digest), kernel);
    return request_reply_list(request, "kernels", &list.records, describe_kernel);
}

static int render_published(Request *request, int is_new, const void *kernel) {
    return request_reply(request, is_new ? 201 : 200, describe_kernel(request, kernel));
}

static int publish_kernel(Request *request) {
    return publication_start(request->api->jobs, http_body_path(request->http), http_query(request->http, "channel"),
                             request_await(request, render_published));
}

static int show_kernel(Request *request) {
    Kernel *kernel;
    int r;

    r = kernel_find(request->api->fleet, request->parameter, &kernel, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_kernel(request, kernel));
}

static int revoke_kernel(Request *request) {
    static const Field fields[] = {
        {"signature", FIELD_TEXT, offsetof(Revocation, signature), .required = true, .max = SIGNATURE_SIZE_MAX},
        {"reason", FIELD_TEXT, offsetof(Revocation, reason), .max = 500},
        {0},
    };
    Revocation given = {.reason = ""};
    Kernel *kernel;
    int r;

    r = request_read_body(request, fields, &given);
    if (r < 0)
        return r;

    r = kernel_find(request->api->fleet, request->parameter, &kernel, &request->error);
    if (r < 0)
        return r;

    r = kernel_revoke(request->api->fleet, &request->caller, kernel, &given, request->api->jobs->trusted,
                      &request->error);
    if (r < 0)
        return r;

    return request_reply(
        request, 200,
        JSON_OBJECT({"kernel", describe_kernel(request, kernel)},
                    {"sandbox_count", json_count(census_count_on(request->api->census, kernel->digest))}));
}

/* A whole fleet asks at the same moment. Too many are refused and not queued, because a queue would use up the API's
 * connections. So that nobody can keep the nodes out, each role is counted apart, and a slow download counts only
 * against its own caller. */
static int admit_download(Request *request) {
    uint64_t limit = request->api->kernel_downloads_max, all = 0, own = 0;

    VECTOR_FOREACH(const Request, other, &request->api->downloads)
        if (other->route == request->route && other->caller.role == request->caller.role) {
            all += now_monotonic() - other->download_usec < SLOW_DOWNLOAD_USEC;
            own += streq(other->caller.name, request->caller.name);
        }

    if (own >= CALLER_DOWNLOADS_MAX)
        return error_set(&request->error, -EAGAIN, "one caller may download %d kernels at once", CALLER_DOWNLOADS_MAX);
    if (all >= limit)
        return error_set(&request->error, -EAGAIN,
                         "the coordinator is at its limit of %" PRIu64 " kernel_downloads; try again shortly", limit);
    return 0;
}

static int send_bundle(Request *request) {
    _cleanup_free_ char *path = NULL;
    Kernel *kernel;
    int r;

    r = kernel_find(request->api->fleet, request->parameter, &kernel, &request->error);
    if (r < 0)
        return r;

    r = admit_download(request);
    if (r < 0)
        return r;

    path = path_join(KERNELS_FOLDER, kernel->digest);
    return request_reply_file(request, path);
}

static json_t *describe_channel(const Request *request, const void *record) {
    const Fleet *fleet = request->api->fleet;
    const Channel *channel = record;
    const Rollout *rollout = channel->rollout;

    return json_build("{ss so so so}", "name", channel->name, "kernel", describe_kernel_briefly(fleet, channel->kernel),
                      "target", describe_kernel_briefly(fleet, rollout ? rollout_target(rollout) : ""), "rollout",
                      rollout ? json_count(rollout->id) : json_null());
}

static int list_channels(Request *request) {
    return request_reply_list(request, "channels", &request->api->fleet->channels, describe_channel);
}

typedef struct ChannelBody {
    const char *name, *kernel;
} ChannelBody;

static int create_channel(Request *request) {
    static const Field fields[] = {
        {"name", FIELD_NAME, offsetof(ChannelBody, name), .required = true},
        {"kernel", FIELD_TEXT, offsetof(ChannelBody, kernel)},
        {0},
    };
    ChannelBody body = {0};
    Kernel *kernel = NULL;
    Channel *channel;
    int r;

    r = request_read_body(request, fields, &body);
    if (r < 0)
        return r;

    if (body.kernel) {
        r = kernel_find(request->api->fleet, body.kernel, &kernel, &request->error);
        if (r < 0)
            return r;
    }

    r = channel_create(request->api->fleet, &request->caller, body.name, kernel ? kernel->digest : "", &channel,
                       &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 201, describe_channel(request, channel));
}

static int remove_channel(Request *request) {
    Channel *channel;
    int r;

    r = channel_find(request->api->fleet, request->parameter, &channel, &request->error);
    if (r < 0)
        return r;

    r = channel_remove(request->api->fleet, &request->caller, channel, &request->error);
    if (r < 0)
        return r;

    return request_reply_removed(request);
}

const Route kernel_routes[] = {
    {"GET", "/v1/kernels", MAY_READ_OWN, list_kernels, QUERY(PAGING, "version"), .is_bulk = true},
    {"POST", "/v1/kernels", MAY_OPERATE, publish_kernel, QUERY("channel"), .upload_limit = BUNDLE_SIZE_MAX},
    {"GET", "/v1/kernels/*", MAY_READ_OWN, show_kernel},
    {"POST", "/v1/kernels/*/revoke", MAY_OPERATE, revoke_kernel},
    {"GET", "/v1/kernels/*/bundle", MAY_FETCH_KERNELS, send_bundle},
    {"GET", "/v1/channels", MAY_READ_OWN, list_channels, QUERY(PAGING)},
    {"POST", "/v1/channels", MAY_OPERATE, create_channel},
    {"DELETE", "/v1/channels/*", MAY_OPERATE, remove_channel},
    {0},
};
