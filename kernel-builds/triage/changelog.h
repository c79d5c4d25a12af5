/* Reads Debian's changelog for its linux package.
 *
 * Each entry lists the upstream releases that it takes in, as ChangeLog-VERSION headings with some of their
 * fixes below, and then Debian's own patches. It never says when a bug came in, or which files it is in. */
#pragma once

#include "kernel-builds/triage/feed.h"

bool changelog_is_one(const char *text);

/* Only the newest entry's branch is read: what an older branch fixed says nothing of this one. */
int changelog_read(Feed *feed, char *text, Error *error);

/* Orders two package versions, such as 6.1.170-3. */
int debian_version_compare(const char *a, const char *b);
