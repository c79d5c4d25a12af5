/* Brings a feed up to date, all or nothing: it is fetched and read on a worker, handed to the advisor, and
 * only then recorded. Until that has all worked, the old one stays in use. */
#pragma once

#include "coordinator/access/call.h"
#include "coordinator/advisor/advisor.h"
#include "coordinator/store/store.h"
#include "kernel-builds/triage/feed.h"
#include "lib/base/worker.h"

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
    const char *path; /* which lasts as long as the call */
} SyncRequest;

/* From now on, syncs each feed that has a URL when it is due, and sooner after a failure to reach it. */
void syncer_start(Syncer *syncer, sd_event *event);

int feed_find(const Fleet *fleet, const char *name, FeedSource **ret, Error *error);

/* The first makes the feed, or replaces what it held. The second fetches it again from its URL. The outcome of each is
 * the FeedSource. */
int sync_start(Syncer *syncer, const SyncRequest *request, PendingCall *call);
int sync_again(Syncer *syncer, const FeedSource *source, PendingCall *call);

int sync_remove_feed(Syncer *syncer, const Caller *caller, FeedSource *source, Error *error);
