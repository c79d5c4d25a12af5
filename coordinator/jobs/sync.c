#include "coordinator/jobs/sync.h"

#include "coordinator/model/paths.h"
#include "kernel-builds/triage/diff-source.h"
#include "kernel-builds/triage/download.h"
#include "kernel-builds/triage/feed-reader.h"
#include "kernel-builds/triage/succession.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define DEFECTS_LISTED_MAX 100

typedef struct Sync {
    Syncer *syncer;
    SyncRequest request;
    PendingCall *call;  /* NULL if it was due */
    FeedSource *source; /* what the record will be */

    Vector kernels; /* for diffs: whose open CVEs they are for */
    json_t *wanted; /* and which commits that makes */

    HttpValidators validators;
    Feed *feed; /* NULL if the source has not changed */
    char *path; /* where it has been saved */
    SharedFile file;
    int result;
    Error error;
} Sync;

static int refuse_host(Sync *sync) {
    return error_prefix(&sync->error, -EINVAL, "the coordinator's feed_hosts do not name this feed's host");
}

/* What came before a failure is kept, so that a server which limits its callers is still got through in the end. */
static int fetch_diffs(Sync *sync) {
    const DiffSource source = {.location = sync->source->url, .inner_hosts = sync->syncer->hosts};
    int r;

    sync->feed = new0(Feed);
    r = diffs_fetch(sync->feed, &source, sync->wanted, &sync->error);
    if (r == -EPERM)
        return refuse_host(sync);
    return sync->feed->diffs.count > 0 ? 0 : r;
}

static int fetch_and_read(Sync *sync) {
    _cleanup_(scratch_removep) char *download = NULL;
    const char *url = sync->source->url;
    int r;

    if (!isempty(url)) {
        const HttpCall call = {.url = url, .validators = &sync->validators, .inner_hosts = sync->syncer->hosts};

        download = xasprintf(UPLOADS_FOLDER "/feed" PARTIAL_MARK "%s", id_random().hex);
        r = feed_download(&call, download, &sync->error);
        if (r == -EPERM)
            return refuse_host(sync);
        if (r < 0)
            return r == -EALREADY ? 0 : r;
    }

    r = feed_read(text_or(download, sync->request.path), sync->request.kind, &sync->feed, &sync->error);
    return r < 0 ? error_prefix(&sync->error, r, "cannot use %s", isempty(url) ? "the feed" : url) : 0;
}

static void run_fetch(void *job) {
    Sync *sync = job;

    sync->result = sync->wanted ? fetch_diffs(sync) : fetch_and_read(sync);
}

static int install(Sync *sync, const Feed *previous) {
    _cleanup_json_ json_t *defects = feed_list_defects(sync->feed);
    FeedSource *source = sync->source;
    Feed *feed = sync->feed;
    usec_t now = now_realtime();
    Digest revision;
    int kept, r;

    kept = feed_succeed(feed, previous, now, &sync->error);
    if (kept < 0)
        return error_prefix(&sync->error, kept,
                            "feed %s stays as it was (if the change is meant, `refit feed rm` it first)", source->name);

    if (feed->kind == FEED_RECORDS && (feed->as_of_usec == 0 || feed->as_of_usec > now))
        feed->as_of_usec = now;
    r = feed_save(feed, FEEDS_FOLDER, &revision, &sync->error);
    if (r < 0)
        return r;

    sync->path = path_join(FEEDS_FOLDER, revision.hex);
    r = shared_file_put(store_location(sync->syncer->store), sync->path, &sync->file, &sync->error);
    if (r < 0)
        return r;

    while (json_array_size(defects) > DEFECTS_LISTED_MAX)
        json_array_remove(defects, json_array_size(defects) - 1);

    free(source->defects);
    source->defects = json_format(defects, false);
    source->kind = feed->kind;
    source->records = feed_size(feed);
    source->kept = (uint64_t)kept;
    source->as_of_usec = feed->as_of_usec;
    string_replace(&source->revision, revision.hex);
    string_replace(&source->etag, sync->validators.etag);
    string_replace(&source->last_modified, sync->validators.last_modified);
    advisor_set_feed(sync->syncer->advisor, source->name, TAKE_PTR(sync->feed));
    return 0;
}

static void run_install(void *job) {
    Sync *sync = job;
    const Feed *previous = advisor_feed(sync->syncer->advisor, sync->source->name);

    if (sync->feed)
        sync->result = install(sync, previous);
    else
        sync->result = previous ? 0 : -EAGAIN;
}

/* After a commit, and with no sync under way, a file that no record names will not be wanted again. */
static void remove_unused_files(void *userdata) {
    _cleanup_strings_ Vector names = {0};
    Syncer *syncer = userdata;

    if (syncer->busy.count > 0)
        return;

    folder_list(FEEDS_FOLDER, &names, NULL);
    VECTOR_FOREACH(const char, name, &names) {
        _cleanup_free_ char *path = path_join(FEEDS_FOLDER, name);
        bool used = false;

        MAP_FOREACH(const FeedSource, source, &syncer->fleet->feeds)
            used |= streq(source->revision, name);
        if (!used)
            store_remove_file(syncer->store, path);
    }
}

/* An unreachable source is tried again soon. A feed that was refused waits a whole interval, since it would fail again.
 */
static void note_failure(Sync *sync, FeedSource *source) {
    usec_t interval = sync->syncer->interval_usec;

    source->retry_usec =
        now_monotonic() + (sync->result == -ENOTCONN ? backoff_usec(source->failures++, interval) : interval);
    string_replace(&source->error, text_disarm(sync->error.message));
    fleet_save(sync->syncer->fleet, RECORD_FEED, source);
}

static void finish_fetch(void *job);

static void finish(void *job) {
    _cleanup_free_ Sync *sync = job;
    Fleet *fleet = sync->syncer->fleet;
    FeedSource *old = map_get(&fleet->feeds, sync->source->name);

    /* The source has not changed, but our copy of it is damaged. */
    if (sync->result == -EAGAIN) {
        sync->validators = (HttpValidators){0};
        worker_submit(sync->syncer->worker, run_fetch, finish_fetch, job);
        sync = NULL;
        return;
    }

    map_remove(&sync->syncer->busy, sync->source->name);
    if (sync->result >= 0 && sync->path)
        store_note_file(sync->syncer->store, sync->path, &sync->file);
    if (sync->result >= 0) {
        sync->source->synced_usec = now_realtime();
        string_replace(&sync->source->error, "");
        fleet_add(fleet, RECORD_FEED, sync->source);
        record_free(RECORD_FEED, old);
    } else {
        log_warning("feed %s: %s", sync->source->name, sync->error.message);
        if (old && !isempty(old->url) && streq(old->url, sync->source->url))
            note_failure(sync, old);
        record_free(RECORD_FEED, TAKE_PTR(sync->source));
    }

    feed_free(sync->feed);
    free(sync->path);
    strings_done(&sync->kernels);
    json_decref(sync->wanted);
    store_when_settled(sync->syncer->store, remove_unused_files, sync->syncer);
    if (!sync->call)
        return;

    if (sync->result >= 0)
        caller_audit(fleet, sync->call->caller, sync->source->name);
    *sync->call->error = sync->error;
    call_finish(sync->call, sync->result, sync->source);
}

static void finish_fetch(void *job) {
    Sync *sync = job;

    if (sync->result < 0)
        finish(sync);
    else
        advisor_submit(sync->syncer->advisor, run_install, finish, sync);
}

static void run_wanted(void *job) {
    Sync *sync = job;

    sync->result = advisor_list_wanted_diffs(sync->syncer->advisor, &sync->kernels, &sync->wanted, &sync->error);
}

static void finish_wanted(void *job) {
    Sync *sync = job;

    if (sync->result < 0)
        finish(sync);
    else
        worker_submit(sync->syncer->worker, run_fetch, finish_fetch, sync);
}

static int check_idle(const Syncer *syncer, const char *name, Error *error) {
    return map_get(&syncer->busy, name) ? error_set(error, -EBUSY, "feed %s is being synced now", name) : 0;
}

static int begin(Syncer *syncer, const SyncRequest *request, PendingCall *call, Error *error) {
    const FeedSource *old = map_get(&syncer->fleet->feeds, request->name);
    bool is_same =
        old && request->url && streq(old->url, request->url) && (!request->kind || request->kind == old->kind);
    Sync *sync;
    int r;

    r = check_idle(syncer, request->name, error);
    if (r < 0)
        return r;
    if (!old && syncer->fleet->feeds.count + syncer->busy.count >= FEEDS_MAX)
        return error_set(error, -EBUSY, "there are %d feeds, which is the limit", FEEDS_MAX);

    sync = new0(Sync);
    *sync = (Sync){.syncer = syncer, .request = *request, .call = call};
    sync->source = is_same ? record_copy(RECORD_FEED, old) : record_new(RECORD_FEED);
    STRING_COPY(sync->validators.etag, sync->source->etag);
    STRING_COPY(sync->validators.last_modified, sync->source->last_modified);
    string_replace(&sync->source->name, request->name);
    string_replace(&sync->source->url, text_or(request->url, ""));

    map_put(&syncer->busy, sync->source->name, sync);
    if (request->url && (request->kind == FEED_DIFFS || strstr(request->url, DIFF_URL_MARK))) {
        sync->kernels = advisor_list_current_kernels(syncer->fleet);
        advisor_submit(syncer->advisor, run_wanted, finish_wanted, sync);
    } else
        worker_submit(syncer->worker, run_fetch, finish_fetch, sync);
    return 0;
}

int sync_start(Syncer *syncer, const SyncRequest *request, PendingCall *call) {
    int r;

    r = caller_check(call->caller, MAY_OPERATE, call->error);
    if (r < 0)
        return r;

    /* Viewers can read a feed's URL. */
    if (request->url && (!is_http_url(request->url) || url_has_credentials(request->url)))
        return argument_error(call->error, "url", "must start with https:// or http://, and hold no password");
    return begin(syncer, request, call, call->error);
}

static SyncRequest request_for(const FeedSource *source) {
    return (SyncRequest){.name = source->name, .kind = source->kind, .url = source->url};
}

int sync_again(Syncer *syncer, const FeedSource *source, PendingCall *call) {
    const SyncRequest request = request_for(source);

    if (isempty(source->url))
        return error_set(call->error, -EBUSY,
                         "feed %s was uploaded, and has no URL; add it again to bring it up to date", source->name);
    return sync_start(syncer, &request, call);
}

int feed_find(const Fleet *fleet, const char *name, FeedSource **ret, Error *error) {
    FeedSource *source = map_get(&fleet->feeds, name);

    if (!source)
        return error_set(error, -ENOENT, "there is no feed %.80s; see `refit feed status`", name);

    *ret = source;
    return 0;
}

static void sync_what_is_due(void *userdata) {
    Syncer *syncer = userdata;
    usec_t now = now_realtime();

    MAP_FOREACH(const FeedSource, source, &syncer->fleet->feeds) {
        const SyncRequest request = request_for(source);
        bool is_fresh =
            isempty(source->error) && source->synced_usec <= now && now < source->synced_usec + syncer->interval_usec;

        if (!isempty(source->url) && !is_fresh && now_monotonic() >= source->retry_usec)
            begin(syncer, &request, NULL, NULL);
    }
}

void syncer_start(Syncer *syncer, sd_event *event) {
    watch_every(&syncer->timer, event, USEC_PER_SEC, sync_what_is_due, syncer);
}

typedef struct Removal {
    Advisor *advisor;
    char *name;
} Removal;

static void run_removal(void *job) {
    Removal *removal = job;

    advisor_set_feed(removal->advisor, removal->name, NULL);
    free(removal->name);
}

int sync_remove_feed(Syncer *syncer, const Caller *caller, FeedSource *source, Error *error) {
    Removal *removal;
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    r = check_idle(syncer, source->name, error);
    if (r < 0)
        return r;

    removal = new0(Removal);
    *removal = (Removal){.advisor = syncer->advisor, .name = xstrdup(source->name)};
    advisor_submit(syncer->advisor, run_removal, free, removal);

    caller_audit(syncer->fleet, caller, source->name);
    fleet_delete(syncer->fleet, RECORD_FEED, source);
    store_when_settled(syncer->store, remove_unused_files, syncer);
    return 0;
}
