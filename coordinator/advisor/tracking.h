/* CVEs that are added by hand, before any feed has them. */
#pragma once

#include "coordinator/access/caller.h"

#define TRACKED_MAX 10000

typedef struct CveEntry {
    const char *id, *title;
    const char *introduced, *disclosed; /* a version and a date; each may be NULL */
    Vector fixed, files, commits;
    int priority; /* a Priority, or -1 */
} CveEntry;

/* Adding it again keeps the time of the first, and its files. */
int cve_track(Fleet *fleet, const Caller *caller, const CveEntry *entry, Error *error);
int cve_untrack(Fleet *fleet, const Caller *caller, const char *id, Error *error);
