#include "node-agent/guest/machine.h"

#include <fcntl.h>
#include <linux/random.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/machine/boot.h"
#include "node-agent/guest/device-number.h"
#include "node-agent/guest/network.h"
#include "node-agent/guest/paths.h"
#include "proto/guest-channel.h"

#define DEVICE_TIMEOUT_USEC (5 * USEC_PER_SEC)
#define TERMINATE_GRACE_USEC (2 * USEC_PER_SEC)

static int mount_kernel_filesystem(const char *type, const char *path, Error *error) {
    mkdir(path, 0755);
    if (mount(type, path, type, MS_NOSUID | MS_NOEXEC, NULL) < 0)
        return error_set(error, -errno, "cannot mount %s: %m", type);
    return 0;
}

/* No mount is above the initramfs, so nothing can pivot away from it. A copy that lies on top of it will do. */
static int make_root_movable(Error *error) {
    mkdir("/copy", 0755);
    if (mount("/", "/copy", NULL, MS_BIND, NULL) < 0 || chdir("/copy") < 0 ||
        mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0)
        return error_set(error, -errno, "cannot mount the initramfs on itself: %m");
    return 0;
}

/* A kernel has only those that its configuration gives it. */
static void apply_settings(void) {
    static const struct {
        const char *path, *value;
    } settings[] = {
        /* The Kernel Self Protection Project's, where they are not the kernel's defaults. */
        {.path = "/proc/sys/kernel/kptr_restrict", .value = "2"},
        {.path = "/proc/sys/kernel/perf_event_paranoid", .value = "3"},
        {.path = "/proc/sys/kernel/unprivileged_bpf_disabled", .value = "1"},
        {.path = "/proc/sys/net/core/bpf_jit_harden", .value = "2"},
        {.path = "/proc/sys/dev/tty/legacy_tiocsti", .value = "0"},
        {.path = "/proc/sys/fs/protected_symlinks", .value = "1"},
        {.path = "/proc/sys/fs/protected_hardlinks", .value = "1"},
        {.path = "/proc/sys/fs/protected_fifos", .value = "2"},
        {.path = "/proc/sys/fs/protected_regular", .value = "2"},

        /* It asks for 3, under which neither a debugger nor CRIU could work. Debian's default is 0. */
        {.path = "/proc/sys/kernel/yama/ptrace_scope", .value = "1"},

        /* As in a container, any user may listen on any port. */
        {.path = "/proc/sys/net/ipv4/ip_unprivileged_port_start", .value = "0"},
    };

    ARRAY_FOREACH(setting, settings, ELEMENTSOF(settings))
        file_write_setting(setting->path, setting->value, NULL);
}

static int furnish_devices(Error *error) {
    static const struct {
        const char *target, *path;
    } links[] = {
        {.target = "/proc/self/fd", .path = "/dev/fd"},
        {.target = "/proc/self/fd/0", .path = "/dev/stdin"},
        {.target = "/proc/self/fd/1", .path = "/dev/stdout"},
        {.target = "/proc/self/fd/2", .path = "/dev/stderr"},
    };
    static const char *const folders[] = {"/dev/mqueue", "/dev/pts", "/dev/shm"};

    ARRAY_FOREACH(link, links, ELEMENTSOF(links))
        if (symlink(link->target, link->path) < 0)
            return error_set(error, -errno, "cannot make %s: %m", link->path);
    ARRAY_FOREACH(folder, folders, ELEMENTSOF(folders))
        mkdir(*folder, 0755);

    chmod("/dev/fuse", 0666);
    chmod("/dev/net/tun", 0666);
    return 0;
}

int machine_prepare(Error *error) {
    int r;

    r = make_root_movable(error);
    if (r < 0)
        return r;

    r = mount_kernel_filesystem("devtmpfs", "/dev", error);
    if (r < 0)
        return r;

    r = mount_kernel_filesystem("proc", "/proc", error);
    if (r < 0)
        return r;

    r = mount_kernel_filesystem("sysfs", "/sys", error);
    if (r < 0)
        return r;

    /* Without this the sandbox runs, but cannot be saved. */
    if (mount_kernel_filesystem("cgroup2", CGROUPS_PATH, NULL) == 0)
        mkdir(WORKLOAD_CGROUP_PATH, 0755);

    apply_settings();
    device_numbers_prepare();
    r = furnish_devices(error);
    if (r < 0)
        return r;

    return network_raise(error);
}

static int64_t clock_offset_usec;

void machine_note_clock(const GuestOrder *order) {
    clock_offset_usec = (int64_t)(order->time_usec - now_monotonic());
}

static int take_time(const GuestOrder *order) {
    struct timeval time = {
        .tv_sec = (time_t)(order->time_usec / USEC_PER_SEC),
        .tv_usec = (suseconds_t)(order->time_usec % USEC_PER_SEC),
    };

    machine_note_clock(order);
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

uint64_t machine_read_figure(const char *path, const char *label) {
    _cleanup_buffer_ Buffer contents = {0};
    char *cursor;

    if (file_read(path, MIB, &contents, NULL) < 0)
        return 0;

    cursor = buffer_text(&contents);
    for (const char *line; (line = text_next_line(&cursor));)
        if (startswith(line, label))
            return strtoull(line + strlen(label), NULL, 10);
    return 0;
}

void machine_set_oom_score(OomScore score) {
    _cleanup_close_ int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

    dprintf(fd, "%d", score);
}

static void end_processes(int signal_number) {
    usec_t start = now_monotonic();
    pid_t pid;

    kill(-1, signal_number);
    while ((pid = waitpid(-1, NULL, WNOHANG)) >= 0 && now_monotonic() - start < TERMINATE_GRACE_USEC)
        if (pid == 0)
            sleep_usec(USEC_PER_MSEC);
}

void machine_end_processes(void) {
    end_processes(SIGTERM);
    end_processes(SIGKILL);
}

void machine_halt(void) {
    tcdrain(STDOUT_FILENO);
    reboot(RB_AUTOBOOT);
    _exit(EXIT_FAILURE);
}
