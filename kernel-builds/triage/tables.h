/* Reads the feeds that are plain tables, however a spreadsheet or an editor saved them:
 *     releases and their dates     6.1.170     2026-04-30
 *     CVEs and their disclosure    CVE-2026-31431     2026-04-22
 *     exploited CVEs               CVE-2026-31431 */
#pragma once

#include "kernel-builds/triage/feed.h"

/* Unless the feed has a kind already, its headings and its first row decide it. Only bare ids, or KEV's own
 * headings, are taken for exploited CVEs. */
int table_read(Feed *feed, char *text, Error *error);
