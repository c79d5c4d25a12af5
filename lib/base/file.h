/* Whole files and folders. What these functions report as written has reached the disk. */
#pragma once

#include <sys/types.h>

#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/vector.h"

/* In the name of a file that is still being written. */
#define PARTIAL_MARK ".tmp-"

char *path_join(const char *folder, const char *name);
char *path_parent(const char *path);
bool path_exists(const char *path);
bool path_is_folder(const char *path);

/* From the working folder. */
char *path_absolute(const char *path);

/* `path` as seen from the folder that holds the file `beside`. */
char *path_beside(const char *beside, const char *path);

/* Where a program would be if it was installed next to this one. */
char *path_of_sibling_program(const char *name);

int write_all(int fd, const void *data, size_t size);

/* Until the end of `from`. */
int fd_copy(int from, int to);

/* -EINVAL for a file of more than `limit` bytes. */
int file_read(const char *path, size_t limit, Buffer *ret, Error *error);

/* As file_read(), for UTF-8 text: drops a byte order mark, and refuses data with a NUL. */
int file_read_text(const char *path, size_t limit, char **ret, Error *error);
int fd_read_text(int fd, const char *name, size_t limit, char **ret, Error *error);

/* Readers see the old contents or the new, never a mix. */
int file_write(const char *path, const void *data, size_t size, mode_t mode, Error *error);
int file_write_text(const char *path, const char *text, mode_t mode, Error *error);

/* For a file in /proc or /sys, which takes a value in one write. */
int file_write_setting(const char *path, const char *value, Error *error);

/* Writes it unless it has these contents already, which then needs no room on the disk. */
int file_ensure(const char *path, const void *data, size_t size, mode_t mode, Error *error);

int file_sync(const char *path, Error *error);

/* Syncs a finished file or folder and renames it into place. */
int file_commit(const char *from, const char *to, Error *error);

/* Takes an exclusive lock, and returns the descriptor that holds it. -EBUSY if `timeout` runs out. */
int file_lock(const char *path, usec_t timeout, Error *error);

/* Makes a folder and its missing parents. */
int folder_make(const char *path, mode_t mode, Error *error);

/* Makes a daemon's private folder, and removes the partial files that a crash left in it. */
int folder_prepare(const char *path, Error *error);

/* The names in a folder, sorted. */
int folder_list(const char *path, Vector *ret, Error *error);

/* The relative paths of everything below a folder that is not itself a folder, sorted. Leaves out
 * top-level entries named `skip`. */
int folder_list_tree(const char *path, const char *skip, Vector *ret, Error *error);

/* Removes a file or a tree, following no links. A missing one is no error. */
int path_remove(const char *path, Error *error);

/* A scratch folder below `parent`, which _cleanup_(scratch_removep) removes again. */
int scratch_make(const char *parent, char **ret, Error *error);
void scratch_removep(char **path);
