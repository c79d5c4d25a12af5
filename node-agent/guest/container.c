#include "node-agent/guest/container.h"

#include <fcntl.h>
#include <ftw.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/machine/initramfs.h"
#include "node-agent/guest/handover.h"
#include "node-agent/guest/machine.h"
#include "node-agent/guest/paths.h"
#include "node-agent/guest/port.h"

#define RESTRICTED (MS_NOSUID | MS_NODEV | MS_NOEXEC)

static const struct {
    const char *type, *path;
    unsigned long flags;
    const char *options;
    const char *only_with; /* a path that shows whether the kernel has it */
} mounts[] = {
    {.type = "proc", .path = ROOTFS_PATH "/proc", .flags = RESTRICTED},
    {.type = "sysfs", .path = ROOTFS_PATH "/sys", .flags = RESTRICTED},
    {.type = "cgroup2", .path = ROOTFS_PATH CGROUPS_PATH, .flags = RESTRICTED, .only_with = WORKLOAD_CGROUP_PATH},
    {.type = "devtmpfs", .path = ROOTFS_PATH "/dev", .flags = MS_NOSUID},
    {.type = "devpts",
     .path = ROOTFS_PATH "/dev/pts",
     .flags = MS_NOSUID | MS_NOEXEC,
     .options = "gid=5,mode=620,ptmxmode=666"},
    {.type = "mqueue", .path = ROOTFS_PATH "/dev/mqueue", .flags = RESTRICTED, .only_with = "/proc/sys/fs/mqueue"},
    {.type = "tmpfs", .path = ROOTFS_PATH "/dev/shm", .flags = MS_NOSUID | MS_NODEV, .options = "mode=1777"},
    {.type = "tmpfs", .path = ROOTFS_PATH "/run", .flags = MS_NOSUID | MS_NODEV, .options = "mode=755"},
};

static int outer_namespace_fd = -1;

/* Packages make their folders in /run when they are installed. The files there are stale, as after any boot. */
static int copy_run_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    _cleanup_free_ char *copy = xasprintf(ROOTFS_PATH "/run%s", path + strlen("."));
    char target[PATH_MAX] = "";

    if (type == FTW_D && mkdir(copy, 0700) == 0 && chown(copy, status->st_uid, status->st_gid) == 0)
        chmod(copy, status->st_mode & ALLPERMS);
    if (type == FTW_SL && readlink(path, target, sizeof(target) - 1) > 0 && symlink(target, copy) < 0)
        return FTW_CONTINUE;
    return streq(path, "./refit") ? FTW_SKIP_SUBTREE : FTW_CONTINUE;
}

static int copy_file(const char *from, const char *to, mode_t mode, Error *error) {
    _cleanup_close_ int source = open(from, O_RDONLY | O_CLOEXEC);
    _cleanup_close_ int copy = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

    if (source < 0 || copy < 0 || fd_copy(source, copy) < 0)
        return error_set(error, -errno, "cannot copy %s: %m", from);
    return 0;
}

/* A restore needs the very program that was running, so the sandbox has a copy, which is saved with it. The working
 * folder is the /run that the new one hides. */
static int fill_run(Error *error) {
    int r;

    mkdir(ROOTFS_PATH OWN_FOLDER, 0755);
    mkdir(ROOTFS_PATH JOBS_PATH, 0700);
    nftw(".", copy_run_entry, 16, FTW_PHYS | FTW_ACTIONRETVAL);
    if (mkdir(ROOTFS_PATH "/run/lock", 0755) == 0)
        chmod(ROOTFS_PATH "/run/lock", S_ISVTX | ACCESSPERMS);

    if (mount(DISK_JOBS_PATH, ROOTFS_PATH JOBS_PATH, NULL, MS_BIND, NULL) < 0)
        return error_set(error, -errno, "cannot mount the folder of logs: %m");

    r = copy_file(INITRAMFS_PUBLIC_ROOTS, ROOTFS_PATH PUBLIC_ROOTS_PATH, 0444, error);
    if (r < 0)
        return r;

    return copy_file(INITRAMFS_INIT, ROOTFS_PATH INNER_PROGRAM_PATH, 0500, error);
}

/* In a new mount namespace. */
static int enter_root(Error *error) {
    int r;

    if (chdir(ROOTFS_PATH "/run") < 0)
        return error_set(error, -errno, "cannot enter the image's /run: %m");

    ARRAY_FOREACH(entry, mounts, ELEMENTSOF(mounts)) {
        if (entry->only_with && !path_exists(entry->only_with))
            continue;

        mkdir(entry->path, 0755);
        if (mount(entry->type, entry->path, entry->type, entry->flags, entry->options) < 0)
            return error_set(error, -errno, "cannot mount %s on %s: %m", entry->type, entry->path);
    }

    r = fill_run(error);
    if (r < 0)
        return r;

    if (chdir(ROOTFS_PATH) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 ||
        chdir("/") < 0)
        return error_set(error, -errno, "cannot enter the sandbox's root: %m");
    return 0;
}

int container_enter(Error *error) {
    outer_namespace_fd = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    if (outer_namespace_fd < 0 || unshare(CLONE_NEWNS) < 0)
        return error_set(error, -errno, "cannot make a mount namespace: %m");
    return enter_root(error);
}

void container_leave(void) {
    setns(outer_namespace_fd, CLONE_NEWNS);
    closep(&outer_namespace_fd);
}

pid_t container_fork(const char *cgroup, uint64_t clone_flags) {
    _cleanup_close_ int cgroup_fd = open(cgroup, O_PATH | O_CLOEXEC);
    struct clone_args arguments = {
        .flags = clone_flags | CLONE_INTO_CGROUP,
        .exit_signal = SIGCHLD,
        .cgroup = (uint64_t)cgroup_fd,
    };

    return (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
}

/* It listens before it runs, so that the outer half can hand over at once. */
static int become_inner(Error *error) {
    int handover_fd, null_fd, r;

    r = enter_root(error);
    if (r < 0)
        return r;

    handover_fd = handover_listen(HALF_INNER, error);
    if (handover_fd < 0)
        return handover_fd;

    machine_set_oom_score(OOM_NEVER);
    null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (setsid() >= 0 && dup2(null_fd, 0) >= 0 && dup2(null_fd, 1) >= 0 && dup2(null_fd, 2) >= 0 &&
        dup2(handover_fd, INNER_HANDOVER_FD) >= 0)
        execve(INNER_PROGRAM_PATH, (char *const *)ARGV(INNER_NAME), (char *const[]){NULL});
    return error_set(error, -errno, "cannot start the sandbox's init: %m");
}

pid_t container_start(Error *error) {
    _cleanup_close_ int read_fd = -1, write_fd = -1;
    int ends[2];
    pid_t pid;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(error, -errno, "cannot make a pipe: %m");
    read_fd = ends[0];
    write_fd = ends[1];

    pid = container_fork(WORKLOAD_CGROUP_PATH, CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWTIME |
                                                   (path_exists("/proc/self/ns/ipc") ? CLONE_NEWIPC : 0));
    if (pid < 0)
        return error_set(error, -errno, "cannot make the sandbox's namespaces: %m");
    if (pid == 0) {
        become_inner(error);
        write_all(write_fd, error, sizeof(*error));
        _exit(EXIT_FAILURE);
    }

    closep(&write_fd);
    return read(read_fd, error, sizeof(*error)) > 0 ? -EIO : pid;
}
