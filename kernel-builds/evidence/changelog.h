/* Reads Debian's changelog for its linux package.
 *
 * Each entry lists the upstream releases that it takes in, as ChangeLog-VERSION headings with some of their
 * fixes below, and then Debian's own patches. It never says when a bug came in, or which files it is in. */
#pragma once

#include "kernel-builds/evidence/ids.h"
#include "lib/base/clock.h"
#include "lib/base/map.h"
#include "lib/bundle/kernel-version.h"

/* The changelog's claim that a package has a CVE's fix. */
typedef struct DebianFix {
    char id[CVE_ID_SIZE];
    char *title;
    KernelVersion upstream; /* the release that brought it; unset for a patch of Debian's own */
    char package_version[64];
    usec_t uploaded_usec;
    bool is_reverted; /* by a later item */
} DebianFix;

/* An upstream release that a package took in, and when Debian uploaded that package. */
typedef struct DebianUpload {
    KernelVersion version;
    usec_t time_usec;
} DebianUpload;

typedef struct Changelog {
    Map fixes; /* of DebianFix, by CVE id */
    DebianUpload *uploads;
    size_t upload_count;
} Changelog;

bool is_changelog(const char *text);

/* Only the newest entry's branch is read: what an older branch fixed says nothing of this one. */
int changelog_read(char *text, Changelog *ret, Error *error);
/* The fixes that came with upstream releases, as a bundle's list of them; see subject.h. */
char *changelog_format_fixes(const Changelog *changelog);

void changelog_done(Changelog *changelog);
void debian_fixes_done(Map *fixes);

/* Orders two package versions, such as 6.1.170-3. */
int debian_version_compare(const char *a, const char *b);
