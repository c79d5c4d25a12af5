/* Where refit-init keeps things. */
#pragma once

/* As the outer half sees them, in the initramfs. */
#define ROOTFS_PATH "/root-filesystem"
#define DISK_PATH "/disk"
#define UPPER_PATH DISK_PATH "/upper"
#define DISK_JOBS_PATH DISK_PATH "/jobs"
#define CGROUPS_PATH "/sys/fs/cgroup"
#define WORKLOAD_CGROUP_PATH CGROUPS_PATH "/workload"

/* As the sandbox sees them. */
#define OWN_FOLDER "/run/refit"
#define INNER_PROGRAM_PATH OWN_FOLDER "/init"
#define JOBS_PATH OWN_FOLDER "/jobs"
#define PUBLIC_ROOTS_PATH OWN_FOLDER "/public-roots.crt"
