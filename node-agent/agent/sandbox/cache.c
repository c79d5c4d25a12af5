#include "node-agent/agent/sandbox/cache.h"

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/bundle/bundle.h"
#include "lib/link/link.h"

#define RETRY_USEC_MAX USEC_PER_MINUTE

/* A slow mirror is given up on, so that it cannot delay a fix. */
#define MIRROR_TIMEOUT_USEC (5 * USEC_PER_MINUTE)

typedef struct Fetch {
    Cache *cache;
    CacheKind kind;
    CacheItem *item;
    ApiClient api; /* a copy, because a renewal may replace the original */

    int result;
    bool refused, can_restore;
    Error error;
} Fetch;

static int fetch_kernel(Fetch *fetch, const char *folder);
static int fetch_image(Fetch *fetch, const char *folder);

static const struct {
    const char *noun, *folder, *file;
    int (*fetch)(Fetch *fetch, const char *folder);
} kinds[CACHE_KIND_COUNT] = {
    [CACHE_KERNEL] = {.noun = "kernel", .folder = "kernels", .file = "kernel", .fetch = fetch_kernel},
    [CACHE_IMAGE] = {.noun = "image", .folder = "images", .file = "image.ext4", .fetch = fetch_image},
};

static int download(Fetch *fetch, const char *suffix, const char *target, uint64_t limit) {
    _cleanup_free_ char *route = xasprintf("/v1/%s/%s/%s", kinds[fetch->kind].folder, fetch->item->digest.hex, suffix);
    const HttpCall call = {.url = route, .cancelled = fetch->kind == CACHE_IMAGE ? &fetch->cache->lacks_room : NULL};

    return api_download(&fetch->api, call, target, limit, &fetch->error);
}

static int check_bundle(Fetch *fetch, const char *path, Bundle **ret) {
    _cleanup_(bundle_freep) Bundle *bundle = NULL;
    int r;

    r = bundle_open(path, fetch->cache->trusted, &bundle, &fetch->error);
    if (r < 0)
        return r;
    if (!streq(bundle->digest.hex, fetch->item->digest.hex))
        return error_set(&fetch->error, -EBADMSG, "kernel " DIGEST_SHORT " was sent instead", bundle->digest.hex);

    r = bundle_check_architecture(bundle, &fetch->error);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(bundle);
    return 0;
}

static int download_from_mirror(Fetch *fetch, const char *path, Bundle **ret) {
    const char *mirror = fetch->cache->kernel_mirror;
    _cleanup_free_ char *url = path_join(mirror, fetch->item->digest.hex);
    _cleanup_(scratch_removep) char *unchecked = xasprintf("%s.mirrored", path);
    _cleanup_(bundle_freep) Bundle *bundle = NULL;
    int r;

    r = http_download(&(HttpCall){.url = url, .timeout_usec = MIRROR_TIMEOUT_USEC}, unchecked, BUNDLE_SIZE_MAX,
                      &fetch->error);
    if (r < 0)
        return r;

    r = check_bundle(fetch, unchecked, &bundle);
    if (r < 0)
        return r;

    r = file_commit(unchecked, path, &fetch->error);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(bundle);
    return 0;
}

/* A mirror is not trusted, and is sent no token. After any failure of it, the caller asks the coordinator. */
static int fetch_from_mirror(Fetch *fetch, const char *path, Bundle **ret) {
    int r;

    if (!fetch->cache->kernel_mirror)
        return -ENOENT;

    r = download_from_mirror(fetch, path, ret);
    if (r < 0)
        log_warning("the mirror has no good kernel " DIGEST_SHORT ": %s", fetch->item->digest.hex,
                    fetch->error.message);
    return r;
}

static int fetch_kernel(Fetch *fetch, const char *folder) {
    _cleanup_free_ char *path = path_join(folder, "bundle");
    _cleanup_(bundle_freep) Bundle *bundle = NULL;
    bool was_resumed = path_exists(path);
    const Buffer *kernel;
    int r;

    if (check_bundle(fetch, path, &bundle) < 0 && fetch_from_mirror(fetch, path, &bundle) < 0) {
        r = download(fetch, "bundle", path, BUNDLE_SIZE_MAX);
        if (r < 0)
            return r;

        r = check_bundle(fetch, path, &bundle);
        fetch->refused = r < 0 && !was_resumed;
        if (r < 0) {
            path_remove(path, NULL);
            return r;
        }
    }

    fetch->can_restore = strstr(bundle_file(bundle, BUNDLE_CONFIG)->data, "\nCONFIG_CHECKPOINT_RESTORE=y");

    /* Only a bzImage randomises the kernel's address. A bundle need not have one. */
    kernel = fetch->cache->takes_bzimage ? bundle_file(bundle, BUNDLE_BZIMAGE) : NULL;
    if (!kernel)
        kernel = bundle_file(bundle, BUNDLE_VMLINUX);

    /* A VMM's uid must be able to read it. */
    return file_ensure(fetch->item->path, kernel->data, kernel->size, 0644, &fetch->error);
}

static int fetch_image(Fetch *fetch, const char *folder) {
    _cleanup_free_ char *unchecked = path_join(folder, "unchecked");
    bool was_resumed = path_exists(unchecked);
    Digest digest;
    int r;

    if (path_exists(fetch->item->path))
        return 0;

    r = download(fetch, "data", unchecked, IMAGE_SIZE_MAX);
    if (fetch->cache->lacks_room) {
        fetch->refused = true;
        path_remove(unchecked, NULL);
        return error_set(&fetch->error, -ENOSPC, "the node has no room for it beside its sandboxes' disks");
    }
    if (r < 0)
        return r;

    r = digest_of_file(unchecked, &digest, &fetch->error);
    if (r < 0)
        return r;

    if (streq(digest.hex, fetch->item->digest.hex))
        return file_commit(unchecked, fetch->item->path, &fetch->error);

    /* After a resumed download the old part may be at fault, so the image is fetched once more before it is refused. */
    fetch->refused = !was_resumed;
    path_remove(unchecked, NULL);
    return error_set(&fetch->error, -EBADMSG, "it does not match its digest: it was altered or damaged");
}

static void run_fetch(void *job) {
    Fetch *fetch = job;
    _cleanup_free_ char *folder = path_parent(fetch->item->path);

    fetch->result = folder_prepare(folder, &fetch->error);
    if (fetch->result < 0)
        return;

    fetch->result = kinds[fetch->kind].fetch(fetch, folder);
}

static void finish_fetch(void *job) {
    _cleanup_free_ Fetch *fetch = job;
    CacheItem *item = fetch->item;
    const char *noun = kinds[fetch->kind].noun;

    item->busy = false;
    if (fetch->result >= 0) {
        item->state = CACHE_READY;
        item->can_restore = fetch->can_restore;
        item->error = (Error){0};
        log_info("%s " DIGEST_SHORT " is checked and ready", noun, item->digest.hex);
    } else {
        item->state = fetch->refused ? CACHE_REFUSED : CACHE_FETCHING;
        item->retry_usec =
            now_monotonic() + (fetch->refused ? RETRY_USEC_MAX : backoff_usec(item->failures++, RETRY_USEC_MAX));
        error_format(&item->error, fetch->result, false, "%s %s " DIGEST_SHORT ": %s",
                     fetch->refused ? "refused" : "cannot fetch", noun, item->digest.hex, fetch->error.message);
        log_warning("%s", item->error.message);
    }
    fetch->cache->on_change(fetch->cache->userdata);
}

static CacheItem *add_item(Cache *cache, CacheKind kind, const char *digest) {
    CacheItem *item = new0(CacheItem);

    STRING_COPY(item->digest.hex, digest);
    item->path = xasprintf("%s/%s/%s", kinds[kind].folder, digest, kinds[kind].file);
    map_put(&cache->items[kind], item->digest.hex, item);
    return item;
}

int cache_load(Cache *cache, Error *error) {
    for (CacheKind kind = 0; kind < CACHE_KIND_COUNT; kind++) {
        _cleanup_strings_ Vector names = {0};
        int r;

        r = folder_prepare(kinds[kind].folder, error);
        if (r < 0)
            return r;

        r = folder_list(kinds[kind].folder, &names, error);
        if (r < 0)
            return r;

        VECTOR_FOREACH(const char, name, &names)
            if (digest_is_valid(name))
                add_item(cache, kind, name);
    }
    return revocations_load(&cache->revoked, error);
}

CacheItem *cache_want(Cache *cache, CacheKind kind, const char *digest) {
    CacheItem *item = map_get(&cache->items[kind], digest);

    if (!item)
        item = add_item(cache, kind, digest);

    item->wanted = true;
    if (kind == CACHE_KERNEL && revocations_contain(&cache->revoked, digest)) {
        item->state = CACHE_REFUSED;
        error_format(&item->error, -EKEYREVOKED, false, "refused kernel " DIGEST_SHORT ": it is revoked", digest);
    } else if (item->state != CACHE_READY && !item->busy && now_monotonic() >= item->retry_usec) {
        const Fetch fetch = {.cache = cache, .kind = kind, .item = item, .api = *cache->api};

        item->busy = true;
        worker_submit(cache->workers[kind], run_fetch, finish_fetch, xmemdup(&fetch, sizeof(fetch)));
    }
    return item;
}

static void remove_in_background(void *path) {
    path_remove(path, NULL);
}

/* The folder is renamed first and removed in the background, so that the item can be fetched again at once. */
static void drop_item(Cache *cache, CacheKind kind, CacheItem *item) {
    _cleanup_free_ char *folder = path_parent(item->path);
    _cleanup_free_ char *renamed = xasprintf("%s" PARTIAL_MARK "%s", folder, id_random().hex);

    if (rename(folder, renamed) == 0)
        worker_submit(cache->workers[kind], remove_in_background, free, TAKE_PTR(renamed));

    map_remove(&cache->items[kind], item->digest.hex);
    free(item->trial_failure);
    free(item->path);
    free(item);
}

void cache_sweep(Cache *cache) {
    for (CacheKind kind = 0; kind < CACHE_KIND_COUNT; kind++) {
        _cleanup_vector_ Vector items = map_values(&cache->items[kind]);

        VECTOR_FOREACH(CacheItem, item, &items)
            if (!TAKE_VALUE(item->wanted, false) && !item->busy)
                drop_item(cache, kind, item);
    }
}
