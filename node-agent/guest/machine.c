#include "node-agent/guest/machine.h"

#include <fcntl.h>
#include <glob.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <termios.h>
#include <unistd.h>

#include "common/file.h"
#include "common/text.h"
#include "proto/boot.h"

#define DEVICE_PATIENCE_USEC (20 * USEC_PER_SEC)

static int mount_kernel_filesystem(const char *type, const char *path, Error *error) {
    mkdir(path, 0755);
    if (mount(type, path, type, MS_NOSUID | MS_NOEXEC, NULL) < 0)
        return error_set(error, -errno, "cannot mount %s: %m", type);
    return 0;
}

static int raise_loopback(Error *error) {
    _cleanup_close_ int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};

    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &request) < 0)
        return error_set(error, -errno, "cannot bring loopback up: %m");
    return 0;
}

int machine_prepare(Error *error) {
    int r;

    r = mount_kernel_filesystem("devtmpfs", "/dev", error);
    if (r >= 0)
        r = mount_kernel_filesystem("proc", "/proc", error);
    if (r >= 0)
        r = mount_kernel_filesystem("sysfs", "/sys", error);
    return r < 0 ? r : raise_loopback(error);
}

int machine_open_channel(Error *error) {
    for (usec_t start = now_monotonic(); now_monotonic() - start < DEVICE_PATIENCE_USEC; sleep_usec(USEC_PER_MSEC)) {
        _cleanup_(globfree) glob_t ports = {0};
        int fd =
            glob("/dev/vport*p1", 0, NULL, &ports) == 0 ? open(ports.gl_pathv[0], O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1;

        if (fd >= 0)
            return fd;
    }
    return error_set(error, -ENODEV, "no virtio-serial port; the kernel needs CONFIG_VIRTIO_CONSOLE");
}

int machine_find_drive(const char *serial, char **ret, Error *error) {
    _cleanup_strings_ Vector names = {0};

    folder_list("/sys/block", &names, NULL);
    VECTOR_FOREACH(const char, name, &names) {
        _cleanup_free_ char *path = xasprintf("/sys/block/%s/serial", name);
        _cleanup_buffer_ Buffer found = {0};

        if (file_read(path, KIB, &found, NULL) >= 0 && streq(found.data, serial)) {
            *ret = path_join("/dev", name);
            return 0;
        }
    }
    return error_set(error, -ENODEV, "no drive \"%s\"; the kernel needs CONFIG_VIRTIO_BLK", serial);
}

int machine_boot_test(Error *error) {
    static const char *const needed[] = {"ext4", "overlay", "tmpfs", "devpts"};
    _cleanup_buffer_ Buffer filesystems = {0};
    _cleanup_free_ char *drive = NULL;
    struct utsname system;
    int r;

    r = machine_find_drive(DRIVE_DISK, &drive, error);
    if (r >= 0)
        r = file_read("/proc/filesystems", 64 * KIB, &filesystems, error);
    if (r < 0)
        return r;

    ARRAY_FOREACH(name, needed, ELEMENTSOF(needed))
        if (!strstr(filesystems.data, *name))
            return error_set(error, -ENODEV, "the kernel has no %s filesystem", *name);

    uname(&system);
    dprintf(STDOUT_FILENO, "\n" BOOT_TEST_PASSED "%s\n", system.release);
    return 0;
}

void machine_halt(void) {
    tcdrain(STDOUT_FILENO);
    reboot(RB_AUTOBOOT);
    _exit(EXIT_FAILURE);
}
