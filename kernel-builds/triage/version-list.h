/* Turns the "versions" of a JSON record into the ranges that a .dyad file would have given.
 *
 * The record has two lists, which are pooled here. One holds commits, and also the stable branches to which a
 * backport brought the bug. The other says where mainline gained it, and where each branch lost it. */
#pragma once

#include "kernel-builds/triage/advisory.h"

/* One item of "versions". What is absent is "". */
typedef struct VersionItem {
    char status[16], type[32];
    char version[COMMIT_LENGTH + 2], less_than[COMMIT_LENGTH + 2], through[COMMIT_LENGTH + 2];
} VersionItem;

/* Adds no range if any item cannot be understood: what is left might dismiss the CVE wrongly. */
void version_list_to_ranges(const VersionItem *items, size_t count, bool affected_by_default, Advisory *advisory);
