/* Room on the sandbox's disk for a boot, however full its workload has made it.
 *
 * Mounting an overlay makes and removes a few files, and fails if it cannot. So a few inodes are held in reserve as
 * empty files, and ext4 itself holds blocks back. Both are released only while none of the sandbox's processes runs. */
#pragma once

#include "lib/base/error.h"

/* Enough for the overlay, and then for folders to mount on. */
#define HEADROOM_INODES 8

/* Once the disk is mounted. `device` is its path in /dev. */
int headroom_release(const char *device, Error *error);

/* Call both before the sandbox's first process starts. They hold back as much as is free. */
void headroom_hold_inodes(void);
int headroom_hold_blocks(Error *error);
