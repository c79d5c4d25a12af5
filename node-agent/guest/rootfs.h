/* The sandbox's root filesystem: its private disk as an overlay on the shared image.
 *
 * The outer half stays in the initramfs. So once the sandbox's processes are dead nothing holds the root, and it
 * unmounts cleanly. */
#pragma once

#include "lib/base/error.h"

int rootfs_mount(Error *error);

/* Ends every other process first. */
void rootfs_unmount(void);
