/* Where advisories come from, and what operators have said about CVEs. */
#pragma once

#include "coordinator/model/attribute.h"
#include "kernel-builds/triage/feed.h"

typedef struct FeedSource {
    char *name;
    FeedKind kind;
    char *url;      /* "" for one that was uploaded */
    char *revision; /* names its file */
    uint64_t records;
    uint64_t kept; /* of those, how many have vanished from the source */
    char *defects; /* a JSON list */
    char *etag, *last_modified;
    usec_t as_of_usec, synced_usec;
    char *error; /* why the last sync failed */

    unsigned failures;
    usec_t retry_usec; /* monotonic */
} FeedSource;

/* A CVE that was added by hand. */
typedef struct TrackedCve {
    char *id;
    char *advisory; /* as advisory_save() gives it */
    char *author;
    usec_t added_usec;
} TrackedCve;

/* An operator's order to contain whatever is exposed to a CVE. */
typedef struct Containment {
    char *cve;
    char *policy;
    char *author;
    usec_t ordered_usec;
} Containment;

extern const RecordType feed_record;
extern const RecordType tracked_record;
extern const RecordType decision_record;
extern const RecordType containment_record;
