/* The folders of an image that is being made.
 *
 * libext2fs reads a whole folder to find a name, and again to add one, so its time grows with the square of the
 * folder's size. Here every name is found in an index in memory, and a new one goes at its folder's end. */
#pragma once

#include <ext2fs/ext2fs.h>
#include <sys/stat.h>

#include "lib/base/map.h"
#include "lib/base/vector.h"

typedef struct Folders {
    ext2_filsys fs;
    Map names;
} Folders;

typedef struct TreeNode {
    ext2_ino_t number;
    mode_t type; /* the bits of S_IFMT */
} TreeNode;

#define ROOT_NODE ((TreeNode){.number = EXT2_ROOT_INO, .type = S_IFDIR})

/* Makes the root, in an empty filesystem with no index and no checksums. */
errcode_t folders_open(Folders *folders, ext2_filsys fs);
void folders_done(Folders *folders);

/* EXT2_ET_FILE_NOT_FOUND if the folder has no such name. */
errcode_t folders_look_up(const Folders *folders, TreeNode folder, const char *name, TreeNode *ret);

/* Where a node in that folder leads: to itself, unless it is a link. No link leads out of the image. */
errcode_t folders_follow(const Folders *folders, TreeNode folder, TreeNode node, TreeNode *ret);

/* From the root. A link at the path's end is not followed. */
errcode_t folders_find_path(const Folders *folders, const char *path, TreeNode *ret);

/* Adds the name, or points it at this node if the folder has it already. */
errcode_t folders_set_name(Folders *folders, TreeNode folder, const char *name, TreeNode node);

errcode_t folders_make(Folders *folders, TreeNode parent, const char *name, TreeNode *ret);

/* Takes the name away. Its node is the caller's to free, and if that is a folder it must be empty. */
errcode_t folders_unset_name(Folders *folders, TreeNode folder, const char *name);

/* Adds all the names in it but "." and "..". */
errcode_t folders_list(const Folders *folders, TreeNode folder, Vector *names);
