/* Kernels and channels. */
#include "coordinator/api/api.h"
#include "coordinator/files.h"
#include "coordinator/fleet/channels.h"
#include "coordinator/rollout/rollouts.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/bundle/revocation.h"

#define CALLER_DOWNLOADS_MAX 4
#define SLOW_DOWNLOAD_USEC (2 * USEC_PER_MINUTE)

json_t *describe_kernel_briefly(const Fleet *fleet, const char *digest) {
    const Kernel *kernel = map_get(&fleet->kernels, digest);

    return kernel ? json_build("{ss so}", "digest", kernel->digest, "release", json_text(kernel->release))
                  : json_null();
}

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
        sandboxes += streq(cohort->kernel, kernel->digest) ? cohort->count : 0;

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

typedef struct Publication {
    Request *request;
    const char *upload;
    Kernel *kernel;
    SharedFile file;
    int result;
} Publication;

static int check_and_share(Publication *publication, Error *error) {
    _cleanup_(bundle_freep) Bundle *bundle = NULL;
    const Manifest *manifest;
    Kernel *kernel;

    if (bundle_open(publication->upload, publication->request->api->trusted, &bundle, error) < 0 ||
        bundle_check_architecture(bundle, error) < 0)
        return error_prefix(error, -EINVAL, "the bundle is refused");

    manifest = &bundle->manifest;
    publication->kernel = kernel = record_new(RECORD_KERNEL);
    string_replace(&kernel->digest, bundle->digest.hex);
    string_replace(&kernel->version, FORMAT_VERSION(manifest->version));
    string_replace(&kernel->release, manifest->release);
    string_replace(&kernel->signer, bundle->signer.hex);
    string_replace(&kernel->source_version, FORMAT_VERSION(manifest->source_version));
    kernel->source_released_usec = manifest->source_released_usec;
    kernel->built_usec = manifest->built_usec;

    return file_sync(publication->upload, error)
               ?: shared_file_put(store_location(publication->request->api->store), publication->upload,
                                  &publication->file, error);
}

static int keep(Publication *publication, Error *error) {
    _cleanup_free_ char *path = path_join(KERNELS_FOLDER, publication->kernel->digest);
    int r = file_commit(publication->upload, path, error);

    if (r >= 0)
        store_note_file(publication->request->api->store, path, &publication->file);
    return r;
}

static void run_publication(void *job) {
    Publication *publication = job;

    publication->result = check_and_share(publication, &publication->request->error);
}

/* Publishing again replaces the file and its signature, and keeps the rest. */
static void finish_publication(void *job) {
    _cleanup_free_ Publication *publication = job;
    Request *request = publication->request;
    Fleet *fleet = request->api->fleet;
    Kernel *kernel = publication->kernel, *old;
    Channel *channel;

    if (publication->result >= 0)
        publication->result = keep(publication, &request->error);
    if (publication->result < 0) {
        record_free(RECORD_KERNEL, kernel);
        request_fail(request, publication->result);
        return;
    }

    old = map_get(&fleet->kernels, kernel->digest);
    if (old) {
        string_replace(&old->signer, kernel->signer);
        record_free(RECORD_KERNEL, TAKE_VALUE(kernel, old));
    } else
        kernel->published_usec = now_realtime();
    fleet_add(fleet, RECORD_KERNEL, kernel);

    if (channel_find(fleet, http_query(request->http, "channel"), &channel, NULL) >= 0 && isempty(channel->kernel) &&
        !channel->rollout && kernel_is_usable(fleet, kernel->digest)) {
        string_replace(&channel->kernel, kernel->digest);
        fleet_save(fleet, RECORD_CHANNEL, channel);
    }
    request_reply(request, old ? 200 : 201, describe_kernel(request, kernel));
}

static int publish_kernel(Request *request) {
    Channel *channel;
    int r = channel_find(request->api->fleet, http_query(request->http, "channel"), &channel, &request->error);

    if (r < 0)
        return r;

    worker_submit(request->api->kernel_worker, run_publication, finish_publication,
                  xmemdup(&(Publication){request, http_body_path(request->http)}, sizeof(Publication)));
    return 0;
}

static int show_kernel(Request *request) {
    Kernel *kernel;
    int r = kernel_find(request->api->fleet, request->parameter, &kernel, &request->error);

    return r < 0 ? r : request_reply(request, 200, describe_kernel(request, kernel));
}

typedef struct RevocationBody {
    const char *signature, *reason;
} RevocationBody;

static int revoke_kernel(Request *request) {
    static const Field fields[] = {
        {"signature", FIELD_TEXT, offsetof(RevocationBody, signature), .required = true, .max = SIGNATURE_SIZE_MAX},
        {"reason", FIELD_TEXT, offsetof(RevocationBody, reason), .max = 500},
        {0},
    };
    Fleet *fleet = request->api->fleet;
    RevocationBody body = {.reason = ""};
    Kernel *kernel;
    int r;

    r = request_read_body(request, fields, &body);
    if (r >= 0)
        r = kernel_find(fleet, request->parameter, &kernel, &request->error);
    if (r >= 0 && revocation_verify(request->api->trusted, kernel->digest, body.signature, &request->error) < 0)
        r = error_prefix(&request->error, -EINVAL, "the revocation is refused");
    if (r >= 0)
        r = kernel_revoke(fleet, kernel, body.signature, body.reason, request->caller.name, now_realtime(),
                          &request->error);
    if (r < 0)
        return r;

    return request_reply(
        request, 200,
        JSON_OBJECT({"kernel", describe_kernel(request, kernel)},
                    {"sandbox_count", json_count(census_count_on(request->api->census, kernel->digest))}));
}

/* A whole fleet asks at the same moment. Nobody waits in a queue, because that would take up the API's connections.
 * Nobody can keep the nodes out either: other roles are counted apart, and a slow download only against its caller. */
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
    Kernel *kernel;
    int r = kernel_find(request->api->fleet, request->parameter, &kernel, &request->error);

    if (r >= 0)
        r = admit_download(request);
    return r < 0 ? r : request_reply_file(request, KERNELS_FOLDER, kernel->digest);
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
    Fleet *fleet = request->api->fleet;
    ChannelBody body = {0};
    Kernel *kernel = NULL;
    Channel *channel;
    int r;

    r = request_read_body(request, fields, &body);
    if (r >= 0 && body.kernel)
        r = kernel_find(fleet, body.kernel, &kernel, &request->error);
    if (r >= 0)
        r = channel_create(fleet, body.name, kernel ? kernel->digest : "", &channel, &request->error);
    return r < 0 ? r : request_reply(request, 201, describe_channel(request, channel));
}

static int remove_channel(Request *request) {
    Channel *channel;
    int r;

    r = channel_find(request->api->fleet, request->parameter, &channel, &request->error);
    if (r >= 0)
        r = channel_remove(request->api->fleet, channel, &request->error);
    return r < 0 ? r : request_reply(request, 200, json_build("{ss}", "name", request->parameter));
}

const Route kernel_routes[] = {
    {"GET", "/v1/kernels", FOR_ANYONE, list_kernels, QUERY(PAGING, "version"), .is_bulk = true},
    {"POST", "/v1/kernels", FOR_OPERATORS, publish_kernel, QUERY("channel"), BUNDLE_SIZE_MAX},
    {"GET", "/v1/kernels/*", FOR_ANYONE, show_kernel},
    {"POST", "/v1/kernels/*/revoke", FOR_OPERATORS, revoke_kernel},
    {"GET", "/v1/kernels/*/bundle", FOR_VIEWERS | BIT(ROLE_NODE), send_bundle},
    {"GET", "/v1/channels", FOR_ANYONE, list_channels, QUERY(PAGING)},
    {"POST", "/v1/channels", FOR_OPERATORS, create_channel},
    {"DELETE", "/v1/channels/*", FOR_OPERATORS, remove_channel},
    {0},
};
