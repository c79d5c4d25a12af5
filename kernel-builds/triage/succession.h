/* Replaces a feed by a newer copy of itself. A CVE that vanished from the feed would read as closed, so none is allowed
 * to vanish. */
#pragma once

#include "kernel-builds/triage/feed.h"

#define SHRINK_PERCENT_MAX 5

/* Refuses a feed of another kind, or one that has lost too much. Otherwise `next` inherits what it lacks, and
 * when each record was first seen. `previous` may be NULL. Gives the number of CVEs that were kept so. */
int feed_succeed(Feed *next, const Feed *previous, usec_t now, Error *error);
