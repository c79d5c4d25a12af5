/* A stable branch, and what is newest on it: by kernel.org's releases.json, or by what apt offers. */
#pragma once

#include "lib/base/error.h"
#include "lib/bundle/kernel-version.h"

#define KERNEL_ORG_RELEASES "https://www.kernel.org/releases.json"

typedef struct Branch {
    KernelVersion version;
    const char *releases_url; /* may be NULL with apt */
    bool uses_apt;
    const char *apt_sources; /* NULL for the system's */
    const char *apt_folder;  /* for lists of its own, so that it needs no root */
} Branch;

typedef struct BranchHead {
    char name[64]; /* "6.1.176" or Debian's "6.1.176-1"; "" if the branch is no longer listed */
    KernelVersion version;
    bool has_ended;
} BranchHead;

/* Orders by upstream version, and then by name, which tells Debian's revisions of one version apart. */
int branch_head_compare(const BranchHead *head, KernelVersion version, const char *name);

int branch_find_head(const Branch *branch, BranchHead *ret, Error *error);

/* Downloads the source package with apt, and removes the one that was downloaded before. */
int branch_download_package(const Branch *branch, const BranchHead *head, char **ret_path, Error *error);

/* The newest long-term branch that this source offers. `source->version` is not looked at. */
int branch_find_long_term(const Branch *source, KernelVersion *ret, Error *error);
