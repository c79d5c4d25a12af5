#include "coordinator/advisor/sync.h"

#include <unistd.h>

#include "common/file.h"
#include "common/http-client.h"
#include "common/log.h"
#include "common/text.h"
#include "coordinator/files.h"

#define DEFECTS_LISTED_MAX 100

typedef struct Sync {
    Syncer *syncer;
    SyncRequest request;
    FeedSource *source; /* what the record will be */

    Feed *feed;
    int result;
    Error error;
} Sync;

static int fetch_and_read(Sync *sync) {
    _cleanup_(scratch_removep) char *download = NULL;
    const char *url = sync->source->url;
    int r;

    if (!isempty(url)) {
        download = xasprintf(UPLOADS_FOLDER "/feed" PARTIAL_MARK "%s", id_random().hex);
        r = http_download(&(HttpCall){.url = url}, download, FEED_SIZE_MAX, &sync->error);
        if (r < 0)
            return r;
    }

    r = feed_read(download ?: sync->request.path, sync->request.kind, &sync->feed, &sync->error);
    return r < 0 ? error_prefix(&sync->error, r, "cannot use %s", isempty(url) ? "the feed" : url) : 0;
}

static void run_fetch(void *job) {
    Sync *sync = job;

    sync->result = fetch_and_read(sync);
}

static void run_install(void *job) {
    Sync *sync = job;
    _cleanup_json_ json_t *defects = feed_list_defects(sync->feed);
    FeedSource *source = sync->source;
    Digest revision;

    sync->result = feed_save(sync->feed, FEEDS_FOLDER, &revision, &sync->error);
    if (sync->result < 0)
        return;

    while (json_array_size(defects) > DEFECTS_LISTED_MAX)
        json_array_remove(defects, json_array_size(defects) - 1);

    free(source->defects);
    source->defects = json_format(defects, false);
    source->records = feed_size(sync->feed);
    string_replace(&source->kind, feed_kind_names[sync->feed->kind]);
    string_replace(&source->revision, revision.hex);
    advisor_set_feed(sync->syncer->advisor, source->name, TAKE_PTR(sync->feed));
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
            unlink(path);
    }
}

static void finish(void *job) {
    _cleanup_free_ Sync *sync = job;
    Fleet *fleet = sync->syncer->fleet;
    FeedSource *old = map_get(&fleet->feeds, sync->source->name);

    map_remove(&sync->syncer->busy, sync->source->name);
    if (sync->result >= 0) {
        sync->source->synced_usec = now_realtime();
        fleet_add(fleet, RECORD_FEED, sync->source);
        record_free(RECORD_FEED, old);
    } else {
        log_warning("feed %s: %s", sync->source->name, sync->error.message);
        if (old && !isempty(old->url) && streq(old->url, sync->source->url)) {
            string_replace(&old->error, text_disarm(sync->error.message));
            fleet_save(fleet, RECORD_FEED, old);
        }
        record_free(RECORD_FEED, TAKE_PTR(sync->source));
    }

    feed_free(sync->feed);
    store_when_settled(sync->syncer->store, remove_unused_files, sync->syncer);
    sync->request.done(sync->source, sync->result, &sync->error, sync->request.userdata);
}

static void finish_fetch(void *job) {
    Sync *sync = job;

    if (sync->result < 0)
        finish(sync);
    else
        advisor_submit(sync->syncer->advisor, run_install, finish, sync);
}

static int check_idle(const Syncer *syncer, const char *name, Error *error) {
    return map_get(&syncer->busy, name) ? error_set(error, -EBUSY, "feed %s is being synced now", name) : 0;
}

int sync_start(Syncer *syncer, const SyncRequest *request, Error *error) {
    Sync *sync;
    int r;

    r = check_idle(syncer, request->name, error);
    if (r < 0)
        return r;
    if (!map_get(&syncer->fleet->feeds, request->name) && syncer->fleet->feeds.count + syncer->busy.count >= FEEDS_MAX)
        return error_set(error, -EBUSY, "there are %d feeds, which is the limit", FEEDS_MAX);

    sync = new0(Sync);
    *sync = (Sync){syncer, *request, record_new(RECORD_FEED)};
    string_replace(&sync->source->name, request->name);
    string_replace(&sync->source->url, request->url ?: "");

    map_put(&syncer->busy, sync->source->name, sync);
    worker_submit(syncer->worker, run_fetch, finish_fetch, sync);
    return 0;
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

int sync_remove_feed(Syncer *syncer, FeedSource *source, Error *error) {
    int r = check_idle(syncer, source->name, error);

    if (r < 0)
        return r;

    advisor_submit(syncer->advisor, run_removal, free,
                   xmemdup(&(Removal){syncer->advisor, xstrdup(source->name)}, sizeof(Removal)));
    fleet_delete(syncer->fleet, RECORD_FEED, source);
    store_when_settled(syncer->store, remove_unused_files, syncer);
    return 0;
}
