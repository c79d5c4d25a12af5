/* The kernels and images that this node holds, by digest. Each is fetched when it is first wanted, is
 * checked before it can be used, and is dropped when nothing wants it any more. */
#pragma once

#include "lib/base/digest.h"
#include "lib/base/map.h"
#include "lib/base/worker.h"
#include "lib/client/api-client.h"
#include "node-agent/agent/sandbox/revocations.h"

typedef enum StockKind {
    STOCK_KERNEL,
    STOCK_IMAGE,
    STOCK_KIND_COUNT
} StockKind;
typedef enum StockState {
    STOCK_FETCHING,
    STOCK_READY,
    STOCK_REFUSED
} StockState;

typedef struct StockItem {
    Digest digest;
    StockState state;
    Error error; /* why it was refused, or why the last fetch failed */
    char *path;  /* of the vmlinux, or the image */

    bool wanted, busy;
    unsigned failures;
    usec_t retry_usec;

    /* For a kernel: whether a VM has booted from it on this node, and if a trial did not, why. */
    bool has_booted;
    char *trial_failure;
    usec_t trial_failed_usec;
} StockItem;

typedef struct Stock {
    Worker *workers[STOCK_KIND_COUNT]; /* one for each kind, so that a fix never waits behind an image */
    const ApiClient *api;
    const Keyring *trusted;
    const char *kernel_mirror; /* may be NULL */
    Map items[STOCK_KIND_COUNT];
    Revocations revoked;

    Callback on_change;
    void *userdata;
} Stock;

/* Notes what an earlier agent left. A kernel among it is checked again before it is used. */
int stock_load(Stock *stock, Error *error);

/* Keeps the item through the next sweep, and starts whatever work it needs. A revoked kernel is refused. */
StockItem *stock_want(Stock *stock, StockKind kind, const char *digest);

/* Drops whatever was not wanted since the last sweep. */
void stock_sweep(Stock *stock);
