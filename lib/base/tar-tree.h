/* A file or a folder as a tar stream, over libarchive. Only files, folders and links pass, with their permissions
 * and times but not their owners. Holes stay holes. */
#pragma once

#include "lib/base/error.h"

#define TAR_TREE_SIZE_MAX (1024 * GIB)

/* What the smallest entry counts as. That bounds their number, and libarchive keeps each folder in memory. */
#define TAR_TREE_ENTRY_SIZE_MIN MIB

/* A file in /proc or /sys does not know its size, so it is read into memory first. */
#define TAR_TREE_UNSIZED_FILE_MAX (16 * MIB)

/* Is told of each FIFO, socket or device that is left out. */
typedef struct SkipListener {
    void (*on_skipped)(const char *name, void *userdata);
    void *userdata;
} SkipListener;

/* Entries start with the last part of `path`. If that is itself a link, it is followed. The first marks each thing that
 * cannot pass by a FIFO of its name, for the reader's listener. The second leaves it out, and tells its own. */
int tar_tree_write(const char *path, int fd, Error *error);
int tar_tree_write_skipping(const char *path, int fd, const SkipListener *listener, Error *error);

/* Where a copy of `name` goes, as cp decides it: into `target` if that is a folder, and else to `target` itself. */
char *tar_tree_destination(const char *target, const char *name);

/* Nothing is written outside `destination`, whatever the stream says: not through "..", and not through a link.
 * With `is_one`, the stream's one top entry becomes `destination`. Otherwise that is a folder to unpack into.
 * With no `listener`, a FIFO is an error. */
int tar_tree_read(int fd, const char *destination, bool is_one, const SkipListener *listener, Error *error);
