#include "node-agent/guest/rootfs.h"

#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "lib/machine/boot.h"
#include "node-agent/guest/device-number.h"
#include "node-agent/guest/headroom.h"
#include "node-agent/guest/machine.h"
#include "node-agent/guest/parking.h"
#include "node-agent/guest/paths.h"

#define WORK_PATH DISK_PATH "/work"
#define OVERLAY_INODES 5 /* that the kernel uses at once while it mounts one */

/* "redirect_dir" lets a folder of the image be renamed. "xino" gives each file an inode number that outlasts a swap.
 * The other two give it a handle, by which CRIU finds what inotify watches. */
#define OVERLAY_OPTIONS \
    "lowerdir=/image,upperdir=" UPPER_PATH ",workdir=" WORK_PATH ",redirect_dir=on,xino=on,index=on,nfs_export=on"

static int mount_drive(const char *name, const char *path, unsigned long flags, const char **ret_device, Error *error) {
    const char *device;
    int r;

    r = machine_find_drive(flags & MS_RDONLY, &device, error);
    if (r < 0)
        return r;

    /* A new disk is sparse, so its inode tables are zero already. What is freed on it goes back to the host. */
    mkdir(path, 0755);
    if (mount(device, path, "ext4", flags, flags & MS_RDONLY ? "noinit_itable" : "noinit_itable,discard") < 0)
        return error_set(error, -errno, "cannot mount the %s as ext4: %m", name);

    *ret_device = device;
    return 0;
}

static bool lacks_inodes(void) {
    struct statvfs disk;

    return statvfs(DISK_PATH, &disk) == 0 && disk.f_ffree < OVERLAY_INODES;
}

static int mount_overlay(Error *error) {
    int r;

    mkdir(UPPER_PATH, 0755);
    mkdir(WORK_PATH, 0700);
    mkdir(ROOTFS_PATH, 0755);

    r = parking_move_back(error);
    if (r < 0)
        return r;

    if (lacks_inodes()) {
        r = parking_move_out(error);
        if (r < 0)
            return r;
    }

    device_numbers_fill();
    if (mount("overlay", ROOTFS_PATH, "overlay", 0, OVERLAY_OPTIONS) < 0)
        return error_set(error, -errno, "cannot mount overlay on " ROOTFS_PATH ": %m");

    /* Nothing has looked into the overlay yet, so it cannot have seen them missing. */
    return parking_move_back(error);
}

/* An image may lack one, or have a link there that would lead into the initramfs. */
static void make_mount_point(const char *path) {
    struct stat status;

    if (lstat(path, &status) == 0 && !S_ISDIR(status.st_mode))
        unlink(path);
    mkdir(path, 0755);
}

int rootfs_mount(Error *error) {
    static const char *const mount_points[] = {ROOTFS_PATH "/proc", ROOTFS_PATH "/sys", ROOTFS_PATH "/dev",
                                               ROOTFS_PATH "/run"};
    const char *image_device, *disk_device;
    int r;

    r = mount_drive(DRIVE_IMAGE, "/image", MS_RDONLY, &image_device, error);
    if (r < 0)
        return r;

    r = mount_drive(DRIVE_DISK, DISK_PATH, MS_NOATIME, &disk_device, error);
    if (r < 0)
        return r;

    r = headroom_release(disk_device, error);
    if (r < 0)
        return r;

    r = mount_overlay(error);
    if (r < 0)
        return r;

    mkdir(DISK_JOBS_PATH, 0700);
    ARRAY_FOREACH(path, mount_points, ELEMENTSOF(mount_points))
        make_mount_point(*path);

    headroom_hold_inodes();
    return headroom_hold_blocks(error);
}

void rootfs_unmount(void) {
    machine_end_processes();
    umount2(ROOTFS_PATH, MNT_DETACH);
    if (umount(DISK_PATH) < 0)
        sync();
}
