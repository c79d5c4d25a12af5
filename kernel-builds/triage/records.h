/* Reads a collection of CVE records, as a folder or an archive:
 *     the kernel CNA's repository    cve/{published,rejected}/YEAR/CVE-*.{json,dyad}
 *     cvelistV5                      cves/YEAR/NNxxx/CVE-*.json, which may be a zip inside a zip */
#pragma once

#include "kernel-builds/triage/feed.h"

#define RECORD_SIZE_MAX (4 * MIB)

/* The only versions that a feed will be asked about, when only open CVEs will be listed. */
typedef struct Focus {
    KernelVersion versions[2];
    size_t count;
} Focus;

/* `focus` may be NULL. */
int records_read(Feed *feed, const char *path, const Focus *focus, Error *error);

/* Whether records_read() would look at a file with this path. */
bool records_want_file(const char *path);
