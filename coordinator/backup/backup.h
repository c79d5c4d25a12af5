/* A backup is a tar under zstd, laid out as a state folder is. Its database is SQLite's, whichever the fleet uses. Its
 * last entry is the manifest: {"format", "version", "created", "files": {PATH: SHA256}}. */
#pragma once

#include <stdatomic.h>

#include "coordinator/store/driver.h"

#define BACKUP_MANIFEST_PATH "backup.json"
#define BACKUP_FORMAT 1

/* Links the stored files into `folder`, with the at-rest key if it is in the state folder. It is quick, and must come
 * right after a commit, so that it finds all that the database names. */
int backup_gather(const char *folder, bool with_key, Error *error);

/* Adds the snapshot to what was gathered, and packs it all into `target`. */
int backup_pack(Database *snapshot, const char *folder, const char *target, const atomic_bool *cancelled, Error *error);
