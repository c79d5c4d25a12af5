/* An unpacked source tree in the cache, with the objects of its last build.
 *
 * A build patches the tree and takes the patches off again, so the next one recompiles only what differs.
 * The tree counts as usable only while no patch is on it: after a crash in between, it is unpacked afresh. */
#pragma once

#include "kernel-builds/builder/patch.h"
#include "kernel-builds/builder/source.h"

typedef struct Worktree {
    char *folder;
    char *tree;
    json_t *source_description;

    const Series *series;
    size_t applied;
    bool is_merged[PATCHES_MAX];
} Worktree;

/* The caller holds a lock that covers `folder`. */
int worktree_open(const char *folder, const Source *source, Worktree *ret, Error *error);

/* `series` must outlive the worktree. */
int worktree_patch(Worktree *worktree, const Series *series, Error *error);

/* Takes the patches off. */
void worktree_done(Worktree *worktree);
