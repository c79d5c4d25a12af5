/* What differs between VMMs on the root side: how one is started, where its sockets are, and how it gets files.
 * `folder` is the VM's own, below STATE/vms. */
#pragma once

#include "node-agent/protocol/root.h"

typedef struct Launch {
    const RootConfig *config;
    const RootRequest *request;
    const char *folder;
    uid_t uid;
    int kernel_fd, initramfs_fd, console_fd;
} Launch;

/* As jail_spawn(). */
int launch_spawn(const Launch *launch, pid_t *ret_pid, int *ret_release_fd, Error *error);

VmmKind launch_kind(const char *folder);

/* `name` is JAIL_CONTROL or JAIL_CHANNEL. The socket is made `uid`'s, so that it may connect. */
int launch_find_socket(const char *folder, const char *name, uid_t uid, Error *error);

/* False for QEMU, which takes a lock instead. */
bool launch_was_given_disk(const char *folder, int disk_fd);

/* Puts the two files into Firecracker's jail, where only this uid can write the disk. */
int launch_give_drives(const char *folder, uid_t uid, int image_fd, int disk_fd, Error *error);
