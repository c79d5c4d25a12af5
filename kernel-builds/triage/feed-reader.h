/* Reads a feed of any kind, and tells the kind from its contents. */
#pragma once

#include "kernel-builds/triage/feed.h"
#include "kernel-builds/triage/records.h"

/* From a folder, an archive or a file, all or nothing. A record that cannot be read is kept, with its defect. */
int feed_read(const char *path, FeedKind kind, Feed **ret, Error *error);

/* As feed_read(), and quicker for a folder of records. Most records are closed by their .dyad file alone. Their JSON is
 * then only checked for being whole, so they have no title, files or priority. */
int feed_read_focused(const char *path, FeedKind kind, const Focus *focus, Feed **ret, Error *error);
