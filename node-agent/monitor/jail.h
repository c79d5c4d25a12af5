/* Starts a VMM with a uid, namespaces and a root of its own.
 *
 * It sees /usr read-only, two or three devices, its kernel and its initramfs. Everything else that it
 * ever touches is a descriptor that it was handed. */
#pragma once

#include <sys/types.h>

#include "common/error.h"

#define JAIL_VMLINUX "/vmlinux"
#define JAIL_INITRAMFS "/initramfs"

/* Where the VMM finds its two listening sockets. */
#define JAIL_CONTROL_FD 3
#define JAIL_CHANNEL_FD 4

typedef struct Jail {
    const char *const *argv; /* argv[0] is a path below /usr */
    const char *mount_point; /* any folder; the mount is seen by no one else */
    uid_t uid;
    bool with_kvm;

    int vmlinux_fd, initramfs_fd;
    int console_fd, control_fd, channel_fd;
} Jail;

/* The process does nothing until a byte is written to `*ret_release_fd`, and exits if that is closed first.
 * So there is never a VMM that the caller has not recorded. Later failures are written to the console. */
int jail_spawn(const Jail *jail, pid_t *ret_pid, int *ret_release_fd, Error *error);
