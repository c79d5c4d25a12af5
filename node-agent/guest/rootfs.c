#include "node-agent/guest/rootfs.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/machine/boot.h"
#include "lib/machine/guest-network.h"
#include "node-agent/guest/headroom.h"
#include "node-agent/guest/machine.h"
#include "node-agent/guest/parking.h"
#include "node-agent/guest/paths.h"

#define WORK_PATH DISK_PATH "/work"
#define OVERLAY_INODES 4 /* that the kernel uses at once while it mounts one */
#define TERMINATE_GRACE_USEC (2 * USEC_PER_SEC)

static const struct {
    const char *type, *path;
    unsigned long flags;
    const char *options;
} mounts[] = {
    {.type = "proc", .path = ROOTFS_PATH "/proc", .flags = MS_NOSUID | MS_NODEV | MS_NOEXEC},
    {.type = "sysfs", .path = ROOTFS_PATH "/sys", .flags = MS_NOSUID | MS_NODEV | MS_NOEXEC},
    {.type = "devtmpfs", .path = ROOTFS_PATH "/dev", .flags = MS_NOSUID},
    {.type = "devpts",
     .path = ROOTFS_PATH "/dev/pts",
     .flags = MS_NOSUID | MS_NOEXEC,
     .options = "gid=5,mode=620,ptmxmode=666"},
    {.type = "tmpfs", .path = ROOTFS_PATH "/dev/shm", .flags = MS_NOSUID | MS_NODEV, .options = "mode=1777"},
    {.type = "tmpfs", .path = ROOTFS_PATH "/run", .flags = MS_NOSUID | MS_NODEV, .options = "mode=755"},
};

static const struct {
    const char *target, *path;
} links[] = {
    {.target = "/proc/self/fd", .path = "/dev/fd"},
    {.target = "/proc/self/fd/0", .path = "/dev/stdin"},
    {.target = "/proc/self/fd/1", .path = "/dev/stdout"},
    {.target = "/proc/self/fd/2", .path = "/dev/stderr"},
};

static int mount_drive(const char *name, const char *path, unsigned long flags, const char **ret_device, Error *error) {
    const char *device;
    int r;

    r = machine_find_drive(flags & MS_RDONLY, &device, error);
    if (r < 0)
        return r;

    /* A new disk is sparse, so its inode tables are zero already. */
    mkdir(path, 0755);
    if (mount(device, path, "ext4", flags, "noinit_itable") < 0)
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

    if (mount("overlay", ROOTFS_PATH, "overlay", 0, "lowerdir=/image,upperdir=" UPPER_PATH ",workdir=" WORK_PATH) < 0)
        return error_set(error, -errno, "cannot mount overlay on " ROOTFS_PATH ": %m");

    /* Nothing has looked into the overlay yet, so it cannot have seen them missing. */
    return parking_move_back(error);
}

/* Writes /etc/hosts if it is empty, as it is in an image that was exported from a container. */
static void supply_hosts(const char *hostname) {
    _cleanup_close_ int fd = -1;
    struct stat status;

    if (lstat(ROOTFS_PATH "/etc/hosts", &status) == 0 && (status.st_size > 0 || !S_ISREG(status.st_mode)))
        return;

    fd = open(ROOTFS_PATH "/etc/hosts", O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    dprintf(fd, "127.0.0.1 localhost\n::1 localhost\n127.0.1.1 %s\n", hostname);
}

/* Replaces the image's resolv.conf, which may name a resolver on loopback, or link to a file that nothing
 * here makes. */
static void supply_resolver(void) {
    static const char text[] = "nameserver " GATEWAY_ADDRESS_TEXT "\n";
    _cleanup_close_ int old = open(ROOTFS_PATH "/etc/resolv.conf", O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC),
                        fd = -1;
    char found[sizeof(text)] = "";

    if (read(old, found, sizeof(found) - 1) > 0 && strcmp(found, text) == 0)
        return;

    unlink(ROOTFS_PATH "/etc/resolv.conf");
    fd = open(ROOTFS_PATH "/etc/resolv.conf", O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    dprintf(fd, "%s", text);
}

int rootfs_mount(const char *hostname, Error *error) {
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

    ARRAY_FOREACH(entry, mounts, ELEMENTSOF(mounts)) {
        mkdir(entry->path, 0755);
        if (mount(entry->type, entry->path, entry->type, entry->flags, entry->options) < 0)
            return error_set(error, -errno, "cannot mount %s on %s: %m", entry->type, entry->path);
    }

    ARRAY_FOREACH(entry, links, ELEMENTSOF(links))
        if (symlink(entry->target, entry->path) < 0)
            return error_set(error, -errno, "cannot make %s: %m", entry->path);

    /* The next boot needs these inodes more than this one needs the files in /etc. */
    headroom_hold_inodes();

    mkdir(ROOTFS_PATH "/etc", 0755);
    supply_hosts(hostname);
    supply_resolver();
    return headroom_hold_blocks(error);
}

static void end_processes(int signal_number) {
    usec_t start = now_monotonic();
    pid_t pid;

    kill(-1, signal_number);
    while ((pid = waitpid(-1, NULL, WNOHANG)) >= 0 && now_monotonic() - start < TERMINATE_GRACE_USEC)
        if (pid == 0)
            sleep_usec(USEC_PER_MSEC);
}

void rootfs_unmount(void) {
    end_processes(SIGTERM);
    end_processes(SIGKILL);

    /* Detaching takes along whatever the sandbox mounted below it. */
    umount2(ROOTFS_PATH, MNT_DETACH);
    if (umount(DISK_PATH) < 0)
        sync();
}
