/* Where diffs come from: a folder or an archive of patches, a git clone, or a server that gives a commit as a patch. */
#pragma once

#include "kernel-builds/triage/feed.h"
#include "lib/base/buffer.h"

#define KERNEL_ORG_DIFFS "https://git.kernel.org/pub/scm/linux/kernel/git/stable/linux.git/patch/?id={commit}"
#define DIFF_URL_MARK "{commit}"

/* For how many CVEs one round fetches the diffs. */
#define DIFFS_FETCHED_MAX 1000

typedef struct DiffSource {
    const char *location;      /* a clone, or a URL with DIFF_URL_MARK in it */
    const Vector *inner_hosts; /* as in http-client.h */
    const char *kept_folder;   /* keeps each patch as COMMIT.patch, and is looked in first; may be NULL */
} DiffSource;

bool is_git_clone(const char *path);
bool is_patch_name(const char *path);

/* `wanted` is what list_wanted_diffs() made. A commit that the source lacks is no error. After a failure, the feed has
 * what came before it. */
int diffs_fetch(Feed *feed, const DiffSource *source, json_t *wanted, Error *error);

/* A folder, an archive or one file. A patch that names no commit is passed over. */
int diffs_read_path(Feed *feed, const char *path, Error *error);
