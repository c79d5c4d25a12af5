#include "node-agent/guest/machine.h"

#include <fcntl.h>
#include <linux/random.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/utsname.h>
#include <termios.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/interface.h"
#include "lib/base/text.h"
#include "lib/machine/boot.h"
#include "lib/machine/guest-network.h"
#include "proto/guest-channel.h"

#define DEVICE_TIMEOUT_USEC (5 * USEC_PER_SEC)

static int mount_kernel_filesystem(const char *type, const char *path, Error *error) {
    mkdir(path, 0755);
    if (mount(type, path, type, MS_NOSUID | MS_NOEXEC, NULL) < 0)
        return error_set(error, -errno, "cannot mount %s: %m", type);
    return 0;
}

static int raise_network(Error *error) {
    int r;

    r = interface_raise("lo", 0, 0, error);
    if (r < 0)
        return r;

    /* The boot test's VM has no network card. */
    if (if_nametoindex("eth0") == 0)
        return 0;

    r = interface_raise("eth0", GUEST_ADDRESS, GUEST_NETMASK, error);
    if (r < 0)
        return r;

    return interface_set_default_route(GATEWAY_ADDRESS, error);
}

int machine_prepare(Error *error) {
    int r;

    r = mount_kernel_filesystem("devtmpfs", "/dev", error);
    if (r < 0)
        return r;

    r = mount_kernel_filesystem("proc", "/proc", error);
    if (r < 0)
        return r;

    r = mount_kernel_filesystem("sysfs", "/sys", error);
    if (r < 0)
        return r;

    return raise_network(error);
}

static int64_t clock_offset_usec;

static int take_time(const GuestOrder *order) {
    struct timeval time = {
        .tv_sec = (time_t)(order->time_usec / USEC_PER_SEC),
        .tv_usec = (suseconds_t)(order->time_usec % USEC_PER_SEC),
    };

    clock_offset_usec = (int64_t)(order->time_usec - now_monotonic());
    return settimeofday(&time, NULL);
}

void machine_follow_clock(const GuestOrder *order) {
    if (llabs((int64_t)(order->time_usec - now_monotonic()) - clock_offset_usec) > CLOCK_STEP_USEC)
        take_time(order);
}

/* A spare may have waited for days, so the time and the random seed are set only when the disk arrives. */
int machine_personalise(const GuestOrder *order, Error *error) {
    _cleanup_free_ struct rand_pool_info *seed = xcalloc(1, sizeof(*seed) + order->entropy.len);
    _cleanup_close_ int fd = open("/dev/urandom", O_WRONLY | O_CLOEXEC);

    seed->buf_size = (int)order->entropy.len;
    seed->entropy_count = 8 * seed->buf_size;
    memcpy(seed->buf, order->entropy.data, order->entropy.len);
    if (ioctl(fd, RNDADDENTROPY, seed) < 0 || ioctl(fd, RNDRESEEDCRNG) < 0)
        return error_set(error, -errno, "cannot seed the random numbers: %m");

    if (take_time(order) < 0 || sethostname(order->hostname, strlen(order->hostname)) < 0)
        return error_set(error, -errno, "cannot set the time and the host name: %m");
    return 0;
}

/* Its size, or 0 unless it is of the kind wanted. */
static uint64_t measure_drive(const char *path, bool read_only) {
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    int is_read_only = 0;
    uint64_t size = 0;

    return ioctl(fd, BLKROGET, &is_read_only) < 0 || ioctl(fd, BLKGETSIZE64, &size) < 0 || is_read_only != read_only
               ? 0
               : size;
}

int machine_find_drive(bool read_only, const char **ret, Error *error) {
    static const char *const paths[] = {"/dev/vda", "/dev/vdb"};

    for (usec_t start = now_monotonic(); now_monotonic() - start < DEVICE_TIMEOUT_USEC; sleep_usec(USEC_PER_MSEC))
        ARRAY_FOREACH(path, paths, ELEMENTSOF(paths))
            if (measure_drive(*path, read_only) > PLACEHOLDER_FILE_SIZE) {
                *ret = *path;
                return 0;
            }
    return error_set(error, -ENODEV, "no %s drive; the kernel needs CONFIG_VIRTIO_BLK",
                     read_only ? DRIVE_IMAGE : DRIVE_DISK);
}

int machine_boot_test(Error *error) {
    static const char *const needed[] = {"ext4", "overlay", "tmpfs", "devpts"};
    _cleanup_buffer_ Buffer filesystems = {0};
    const char *drive;
    struct utsname system;
    int r;

    r = machine_find_drive(false, &drive, error);
    if (r < 0)
        return r;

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
