/* Brings a feed up to date, all or nothing: it is fetched and read on a worker, handed to the advisor, and
 * only then recorded. Until that has all worked, the old one stays in use. */
#pragma once

#include "coordinator/advisor/advisor.h"
#include "coordinator/store/store.h"

#define FEEDS_MAX 32

typedef struct Syncer {
    Fleet *fleet;
    Store *store;
    Advisor *advisor;
    Worker *worker;
    usec_t interval_usec;
    const Vector *hosts; /* that may be fetched from whatever their addresses */

    Watch timer;
    Map busy; /* by name: the feeds that are being synced */
} Syncer;

typedef struct SyncRequest {
    const char *name;
    FeedKind kind;
    const char *url;  /* or */
    const char *path; /* which lasts until `done` */

    /* May be NULL. `source` is NULL if it failed. */
    void (*done)(const FeedSource *source, int result, const Error *error, void *userdata);
    void *userdata;
} SyncRequest;

/* From now on, syncs each feed that has a URL when it is due, and sooner after a failure to reach it. */
void syncer_start(Syncer *syncer, sd_event *event);

/* Makes the feed, or replaces what it held. */
int sync_start(Syncer *syncer, const SyncRequest *request, Error *error);

int sync_remove_feed(Syncer *syncer, FeedSource *source, Error *error);
