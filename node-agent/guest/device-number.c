#include "node-agent/guest/device-number.h"

#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "lib/base/base.h"

/* Checkpoints rest on this, so it never changes. Linux 6.12 takes 17 by itself. */
#define ROOT_MINOR 40

/* For what the outer half mounts while it waits. */
#define KEPT_FREE 3

/* Each number is held by an empty filesystem that is mounted nowhere, and whose descriptor stays open. */
static void take_numbers_below(unsigned limit) {
    for (struct stat status = {0}; minor(status.st_dev) + 1 < limit;) {
        _cleanup_close_ int context = fsopen("ramfs", FSOPEN_CLOEXEC), held = -1;

        if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0 ||
            (held = fsmount(context, FSMOUNT_CLOEXEC, 0)) < 0 || fstat(held, &status) < 0 ||
            minor(status.st_dev) >= limit)
            return;
        TAKE_FD(held);
    }
}

void device_numbers_prepare(void) {
    take_numbers_below(ROOT_MINOR - KEPT_FREE);
}

void device_numbers_fill(void) {
    take_numbers_below(ROOT_MINOR);
}
