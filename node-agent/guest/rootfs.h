/* The sandbox's root filesystem: its private disk as an overlay on the shared image.
 *
 * PID 1 stays in the initramfs and only tasks enter the root. So once they are dead nothing holds it,
 * and it unmounts cleanly. */
#pragma once

#include "lib/base/error.h"

int rootfs_mount(const char *hostname, Error *error);

/* Ends every other process first. */
void rootfs_unmount(void);
