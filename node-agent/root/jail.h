/* Starts a VMM in namespaces of its own.
 *
 * QEMU also gets its uid, its seccomp filter and its root here. It sees itself, its libraries and firmware, two or
 * three devices, its kernel and its initramfs, all read-only. Everything else that it ever touches is a descriptor
 * that it was handed. Firecracker gets those three things from its jailer, which is started as root. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"
#include "node-agent/protocol/jail.h"

typedef struct Jail {
    const char *const *argv; /* argv[0] is a path on the host */
    const char *folder;      /* the VM's; the jail's root is mounted on it, which no one else sees */
    uid_t uid;
    int console_fd;
    bool is_jailer;

    /* Only for QEMU. */
    bool with_kvm;
    int kernel_fd, initramfs_fd;
    int control_fd, channel_fd;
} Jail;

/* The process does nothing until a byte is written to `*ret_release_fd`, and exits if that is closed first.
 * So there is never a VMM that the caller has not recorded. Later failures are written to the console. */
int jail_spawn(const Jail *jail, pid_t *ret_pid, int *ret_release_fd, Error *error);
