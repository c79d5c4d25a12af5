/* A sandbox's private disk: a sparse ext4 file that only its guest ever mounts. These calls are slow. */
#pragma once

#include "lib/base/error.h"

#define DISKS_FOLDER "disks"

char *disk_path(const char *id);

/* The disk appears whole or not at all. */
int disk_create(const char *id, uint64_t size_mib, Error *error);
int disk_remove(const char *id, Error *error);

/* The last output of a VM that failed or was frozen lies beside the disk, and goes with it. */
char *console_path(const char *id);
void console_keep(const char *id, const char *text);
