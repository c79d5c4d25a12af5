/* Kernels, images and feeds for the standbys. Each coordinator works from files in its own state folder, and a shared
 * database holds a copy of each.
 *
 * A copy's parts are stored first, under a new id and over a connection of their own, so that no commit waits for them.
 * The leader then names the copy, in the same commit as the record that needs it. */
#pragma once

#include "coordinator/store/driver.h"
#include "lib/base/digest.h"
#include "lib/base/loop.h"

typedef struct SharedFile {
    Id id;
    int64_t size, modified_nsec; /* by which a coordinator knows that it has this copy */
} SharedFile;

#define FORGET_FILE_PARTS_SQL "DELETE FROM file_parts WHERE file IN (SELECT id FROM files WHERE path = $1)"
#define FORGET_FILE_SQL "DELETE FROM files WHERE path = $1"
#define NAME_FILE_SQL "INSERT INTO files (path, id, size, modified_nsec) VALUES ($1, $2, $3, $4)"
#define NAME_FILE_VALUE_COUNT 4
#define NAME_FILE_VALUES(path, file) \
    ((const Value[]){                \
        {(char *)(path)}, {(char *)(file)->id.hex}, {.number = (file)->size}, {.number = (file)->modified_nsec}})

/* For any thread. It does nothing unless the database is shared. The file may be renamed afterwards. */
int shared_file_put(const char *location, const char *source, SharedFile *ret, Error *error);

/* Stores and names every file of the state folder, within the caller's transaction. */
int shared_files_put_all(Database *database, Error *error);

/* Makes the state folder hold exactly the files that are named. `on_progress` is called for each part. */
int shared_files_fetch(Database *database, Callback on_progress, Error *error);

/* For a new leader: drops the parts that an earlier one never named. */
int shared_files_drop_unnamed(Database *database, Error *error);
