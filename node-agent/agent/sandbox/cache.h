/* The kernels and images that this node holds, by digest. Each is fetched when it is first wanted, is
 * checked before it can be used, and is dropped when nothing wants it any more. */
#pragma once

#include "lib/base/digest.h"
#include "lib/base/map.h"
#include "lib/base/worker.h"
#include "lib/client/api-client.h"
#include "node-agent/agent/sandbox/revocations.h"

typedef enum CacheKind {
    CACHE_KERNEL,
    CACHE_IMAGE,
    CACHE_KIND_COUNT
} CacheKind;
typedef enum CacheState {
    CACHE_FETCHING,
    CACHE_READY,
    CACHE_REFUSED
} CacheState;

typedef struct CacheItem {
    Digest digest;
    CacheState state;
    Error error; /* why it was refused, or why the last fetch failed */
    char *path;  /* of the kernel, or the image */

    bool wanted, busy;
    unsigned failures;
    usec_t retry_usec;

    /* For a kernel: whether a VM has booted from it on this node, and if a trial did not, why. */
    bool has_booted;
    bool can_restore; /* once it is ready: whether it was built with checkpoints */
    char *trial_failure;
    usec_t trial_failed_usec;
} CacheItem;

typedef struct Cache {
    Worker *workers[CACHE_KIND_COUNT]; /* one for each kind, so that a fix never waits behind an image */
    const ApiClient *api;
    const Keyring *trusted;
    const char *kernel_mirror; /* may be NULL */
    bool takes_bzimage;        /* the VMM can boot one */
    Map items[CACHE_KIND_COUNT];
    Revocations revoked;
    atomic_bool lacks_room; /* an image would take what is promised to the disks */

    Callback on_change;
    void *userdata;
} Cache;

/* Lists the files that an earlier agent left. Each kernel among them is checked again before it is used. */
int cache_load(Cache *cache, Error *error);

/* Keeps the item through the next sweep, and starts whatever work it needs. A revoked kernel is refused. */
CacheItem *cache_want(Cache *cache, CacheKind kind, const char *digest);

/* Drops whatever was not wanted since the last sweep. */
void cache_sweep(Cache *cache);
