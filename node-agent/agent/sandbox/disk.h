/* A sandbox's private disk: a sparse ext4 file that only its guest ever mounts. These calls are slow. */
#pragma once

#include "lib/base/error.h"

#define DISKS_FOLDER "disks"

char *disk_path(const char *id);

/* The disk appears whole or not at all. */
int disk_create(const char *id, uint64_t size_mib, Error *error);
/* The same, as a copy of another that nothing is writing. Holes stay holes, and a filesystem that can shares the rest.
 */
int disk_copy(const char *from_id, const char *id, Error *error);

int disk_remove(const char *id, Error *error);

/* What it takes of the host's filesystem; 0 if there is none. This one is quick. */
uint64_t disk_taken_bytes(const char *id);

/* The last output of a VM that failed or was frozen lies beside the disk, and goes with it. */
char *console_path(const char *id);
void console_keep(const char *id, const char *text);
