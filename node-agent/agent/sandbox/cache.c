#include "node-agent/agent/sandbox/cache.h"

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/bundle/bundle.h"
#include "lib/link/link.h"

#define RETRY_USEC_MAX USEC_PER_MINUTE

/* A mirror that trickles must not hold a fix back. */
#define MIRROR_PATIENCE_USEC (5 * USEC_PER_MINUTE)

typedef struct Fetch {
    Stock *stock;
    StockKind kind;
    StockItem *item;
    ApiClient api; /* as it was, since a renewal may replace it */

    int result;
    bool refused;
    Error error;
} Fetch;

static int fetch_kernel(Fetch *fetch, const char *folder);
static int fetch_image(Fetch *fetch, const char *folder);

static const struct {
    const char *noun, *folder, *file;
    int (*fetch)(Fetch *fetch, const char *folder);
} kinds[STOCK_KIND_COUNT] = {
    [STOCK_KERNEL] = {"kernel", "kernels", "vmlinux", fetch_kernel},
    [STOCK_IMAGE] = {"image", "images", "image.ext4", fetch_image},
};

static int download(Fetch *fetch, const char *suffix, const char *target, uint64_t limit) {
    _cleanup_free_ char *route = xasprintf("/v1/%s/%s/%s", kinds[fetch->kind].folder, fetch->item->digest.hex, suffix);

    return api_download(&fetch->api, (HttpCall){.url = route}, target, limit, &fetch->error);
}

static int check_bundle(Fetch *fetch, const char *path, Bundle **ret) {
    _cleanup_(bundle_freep) Bundle *bundle = NULL;
    int r;

    r = bundle_open(path, fetch->stock->trusted, &bundle, &fetch->error);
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

/* A mirror is not trusted, and is sent no token. Whatever it gets wrong, the coordinator is asked instead. */
static int fetch_from_mirror(Fetch *fetch, const char *path, Bundle **ret) {
    const char *mirror = fetch->stock->kernel_mirror, *digest = fetch->item->digest.hex;
    _cleanup_free_ char *url = NULL, *unchecked = xasprintf("%s.mirrored", path);
    _cleanup_(bundle_freep) Bundle *bundle = NULL;
    int r;

    if (!mirror)
        return -ENOENT;

    url = xasprintf("%s%s%s", mirror, endswith(mirror, "/") ? "" : "/", digest);
    r = http_download(&(HttpCall){.url = url, .timeout_usec = MIRROR_PATIENCE_USEC}, unchecked, BUNDLE_SIZE_MAX,
                      &fetch->error);
    if (r >= 0)
        r = check_bundle(fetch, unchecked, &bundle);
    if (r >= 0)
        r = file_commit(unchecked, path, &fetch->error);
    if (r < 0) {
        log_warning("the mirror has no good kernel " DIGEST_SHORT ": %s", digest, fetch->error.message);
        path_remove(unchecked, NULL);
        return r;
    }

    *ret = TAKE_PTR(bundle);
    return 0;
}

static int fetch_kernel(Fetch *fetch, const char *folder) {
    _cleanup_free_ char *path = path_join(folder, "bundle");
    _cleanup_(bundle_freep) Bundle *bundle = NULL;
    bool was_resumed = path_exists(path);
    const Buffer *vmlinux;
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

    /* A VMM's uid must be able to read it. */
    vmlinux = bundle_file(bundle, BUNDLE_VMLINUX);
    return file_ensure(fetch->item->path, vmlinux->data, vmlinux->size, 0644, &fetch->error);
}

static int fetch_image(Fetch *fetch, const char *folder) {
    _cleanup_free_ char *unchecked = path_join(folder, "unchecked");
    bool was_resumed = path_exists(unchecked);
    Digest digest;
    int r;

    if (path_exists(fetch->item->path))
        return 0;

    r = download(fetch, "data", unchecked, IMAGE_SIZE_MAX);
    if (r >= 0)
        r = digest_of_file(unchecked, &digest, &fetch->error);
    if (r < 0)
        return r;

    if (streq(digest.hex, fetch->item->digest.hex))
        return file_commit(unchecked, fetch->item->path, &fetch->error);

    /* What was there from before may be the part at fault, so it is fetched once more, whole. */
    fetch->refused = !was_resumed;
    path_remove(unchecked, NULL);
    return error_set(&fetch->error, -EBADMSG, "it does not match its digest: it was altered or damaged");
}

static void run_fetch(void *job) {
    Fetch *fetch = job;
    _cleanup_free_ char *folder = path_parent(fetch->item->path);

    fetch->result = folder_prepare(folder, &fetch->error);
    if (fetch->result >= 0)
        fetch->result = kinds[fetch->kind].fetch(fetch, folder);
}

static void finish_fetch(void *job) {
    _cleanup_free_ Fetch *fetch = job;
    StockItem *item = fetch->item;
    const char *noun = kinds[fetch->kind].noun;

    item->busy = false;
    if (fetch->result >= 0) {
        item->state = STOCK_READY;
        item->error = (Error){0};
        log_info("%s " DIGEST_SHORT " is checked and ready", noun, item->digest.hex);
    } else {
        item->state = fetch->refused ? STOCK_REFUSED : STOCK_FETCHING;
        item->retry_usec =
            now_monotonic() + (fetch->refused ? RETRY_USEC_MAX : backoff_usec(item->failures++, RETRY_USEC_MAX));
        error_format(&item->error, fetch->result, false, "%s %s " DIGEST_SHORT ": %s",
                     fetch->refused ? "refused" : "cannot fetch", noun, item->digest.hex, fetch->error.message);
        log_warning("%s", item->error.message);
    }
    fetch->stock->on_change(fetch->stock->userdata);
}

static StockItem *add_item(Stock *stock, StockKind kind, const char *digest) {
    StockItem *item = new0(StockItem);

    STRING_COPY(item->digest.hex, digest);
    item->path = xasprintf("%s/%s/%s", kinds[kind].folder, digest, kinds[kind].file);
    map_put(&stock->items[kind], item->digest.hex, item);
    return item;
}

int stock_load(Stock *stock, Error *error) {
    for (StockKind kind = 0; kind < STOCK_KIND_COUNT; kind++) {
        _cleanup_strings_ Vector names = {0};
        int r;

        r = folder_prepare(kinds[kind].folder, error);
        if (r >= 0)
            r = folder_list(kinds[kind].folder, &names, error);
        if (r < 0)
            return r;

        VECTOR_FOREACH(const char, name, &names)
            if (digest_is_valid(name))
                add_item(stock, kind, name);
    }
    return revocations_load(&stock->revoked, error);
}

StockItem *stock_want(Stock *stock, StockKind kind, const char *digest) {
    StockItem *item = map_get(&stock->items[kind], digest) ?: add_item(stock, kind, digest);

    item->wanted = true;
    if (kind == STOCK_KERNEL && revocations_contain(&stock->revoked, digest)) {
        item->state = STOCK_REFUSED;
        error_format(&item->error, -EKEYREVOKED, false, "refused kernel " DIGEST_SHORT ": it is revoked", digest);
    } else if (item->state != STOCK_READY && !item->busy && now_monotonic() >= item->retry_usec) {
        item->busy = true;
        worker_submit(stock->workers[kind], run_fetch, finish_fetch,
                      xmemdup(&(Fetch){stock, kind, item, *stock->api}, sizeof(Fetch)));
    }
    return item;
}

static void remove_in_background(void *path) {
    path_remove(path, NULL);
}

/* The rename frees the name at once, in case the item is wanted again. */
static void drop_item(Stock *stock, StockKind kind, StockItem *item) {
    _cleanup_free_ char *folder = path_parent(item->path);
    _cleanup_free_ char *doomed = xasprintf("%s" PARTIAL_MARK "%s", folder, id_random().hex);

    if (rename(folder, doomed) == 0)
        worker_submit(stock->workers[kind], remove_in_background, free, TAKE_PTR(doomed));

    map_remove(&stock->items[kind], item->digest.hex);
    free(item->trial_failure);
    free(item->path);
    free(item);
}

void stock_sweep(Stock *stock) {
    for (StockKind kind = 0; kind < STOCK_KIND_COUNT; kind++) {
        _cleanup_vector_ Vector items = map_values(&stock->items[kind]);

        VECTOR_FOREACH(StockItem, item, &items)
            if (!TAKE_VALUE(item->wanted, false) && !item->busy)
                drop_item(stock, kind, item);
    }
}
