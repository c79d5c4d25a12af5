/* Where refit-init mounts things, in the initramfs. */
#pragma once

#define ROOTFS_PATH "/root-filesystem"
#define DISK_PATH "/disk"
#define UPPER_PATH DISK_PATH "/upper"
