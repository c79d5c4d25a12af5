/* libcurl on the gateway's loop. Each sandbox has its own connections, so that none can spoil another's. */
#pragma once

#include <curl/curl.h>

#include "node-agent/gateway/poller.h"

/* Zeroed, it is ready. */
typedef struct Transfers {
    CURLM *multi;
    Handler at_once, later;
    usec_t due_usec, used_usec;
    size_t count;
} Transfers;

typedef struct Transfer {
    void (*on_end)(struct Transfer *transfer, CURLcode result);
    CURL *easy;
    bool is_running;
} Transfer;

/* It has stopped by the time of `on_end`. Neither function may be called from one of libcurl's callbacks. */
void transfer_start(Transfers *transfers, Transfer *transfer);
void transfer_stop(Transfers *transfers, Transfer *transfer);

/* Closes connections that have long been idle. */
void transfers_tick(Transfers *transfers);
void transfers_done(Transfers *transfers);
