/* Reads the kernel CNA's repository, as a folder or an archive: cve/{published,rejected}/YEAR/CVE-*.{json,dyad}. */
#pragma once

#include "kernel-builds/triage/feed.h"

#define RECORD_SIZE_MAX (4 * MIB)

int records_read(Feed *feed, const char *path, Error *error);

/* Whether records_read() would look at a file with this path. */
bool records_want_file(const char *path);
