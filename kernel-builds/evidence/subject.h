/* The kernel that is being judged: its version and, where known, its files, which it compiled, and its patches.
 *
 * A bundle lists what its source says of its own fixes, one a line:
 *     fixes CVE-2026-31431 6.1.170
 *     reverts CVE-2024-50228 6.1.116
 *     carries COMMIT 6.1.170
 *     reverts COMMIT 6.1.171 */
#pragma once

#include "lib/base/map.h"
#include "lib/bundle/bundle.h"
#include "lib/bundle/manifest.h"

#define RELEASE_SIZE 65
#define FILE_LIST_SIZE_MAX (64 * MIB)
#define RELEASE_LOG_EVIDENCE "by its ChangeLog, release "
#define DEBIAN_PATCH_EVIDENCE "Debian's changelog has its fix in a patch, since package %s"

typedef struct Subject {
    KernelVersion version;
    char release[RELEASE_SIZE]; /* as `uname -r` prints it */
    char debian_version[64];
    Digest digest; /* empty unless it came from a bundle */
    usec_t built_usec;
    KernelProfile profile;

    bool has_files;
    Map tree, compiled;
    Map folders, compiled_folders; /* every folder of the tree; and those with compiled code directly in them */
    Map folder_names;              /* the last part of each folder of the tree */
    Map compiled_names;            /* each folder, name and word of a name in the path of a compiled source file */
    Map conditions;                /* for a compiled file, the options that it needs, between spaces */

    Map lines; /* for a file, the rest of its line in the form of lines.h; empty if that is not known */
    Map options, unset_options; /* those that are on, and those that are offered and off; empty if not known */

    Map carried, reverted; /* for a short commit id, the patch or the release that does that to it */
    Map tagged;            /* for a CVE, the release under which the source's changelog names it; "" once reverted */
    Map claims;            /* for a CVE that the manifest calls fixed, the evidence */

    Vector strings; /* what all of those point into */
} Subject;

/* "6.1.170", or Debian's "6.1.170-3". */
int subject_set_version(Subject *subject, const char *text, Error *error);

/* The path on a line of a list, or "" if it has none. */
const char *listed_path(char *line);

/* Each list has a path a line. Takes both. */
int subject_set_files(Subject *subject, char *tree, char *compiled, Error *error);

/* `from` must outlive the subject. */
void subject_copy_files(Subject *subject, const Subject *from);

int subject_from_bundle(const char *path, Subject *subject, Error *error);

/* A kernel tree that was built in place, or the output folder of one built with O=. */
int subject_from_build_folder(const char *path, bool with_conditions, Subject *subject, Error *error);

void subject_done(Subject *subject);
