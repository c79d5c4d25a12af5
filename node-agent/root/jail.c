#include "node-agent/root/jail.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/privilege.h"
#include "lib/base/process.h"
#include "node-agent/root/keeper.h"
#include "node-agent/root/network.h"
#include "node-agent/root/syscalls.h"

#define NAMESPACES (CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS)

/* Linux 6.4 added it, and older headers lack it. */
#ifndef PR_SET_MEMORY_MERGE
#define PR_SET_MEMORY_MERGE 67
#endif

/* QEMU finds its modules and its firmware from where it is itself. */
#define JAIL_PROGRAM "/usr/bin/vmm"

/* Not every QEMU has all of them. */
static const char *const shared_folders[] = {
    "/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib/qemu", "/usr/share/qemu", "/usr/share/seabios",
};

/* Read-only copies of mounts, attached nowhere yet. They are made before the fork, because a descriptor's mount can be
 * copied only from its own mount namespace. */
typedef struct Views {
    struct View {
        const char *path;
        bool is_folder;
        int fd;
    } items[3 + ELEMENTSOF(shared_folders)];
    size_t count;
    dev_t kvm;
} Views;

static void views_done(Views *views) {
    ARRAY_FOREACH(view, views->items, views->count)
        closep(&view->fd);
}

static int make_view(Views *views, struct View place, int fd, const char *path, uint64_t restrictions, Error *error) {
    struct mount_attr attributes = {
        .attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | restrictions,
        .propagation = MS_PRIVATE,
    };
    _cleanup_close_ int view = open_tree(fd, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);

    if (view < 0 || mount_setattr(view, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof(attributes)) < 0)
        return error_set(error, -errno, "cannot make the jail's mounts: %m");

    place.fd = TAKE_FD(view);
    views->items[views->count++] = place;
    return 0;
}

static int make_views(const Jail *jail, Views *views, Error *error) {
    struct stat kvm;
    int r;

    views->kvm = jail->with_kvm && stat("/dev/kvm", &kvm) == 0 ? kvm.st_rdev : 0;

    r = make_view(views, (struct View){.path = JAIL_PROGRAM}, AT_FDCWD, jail->argv[0], 0, error);
    if (r < 0)
        return r;

    r = make_view(views, (struct View){.path = JAIL_KERNEL}, jail->kernel_fd, "", MOUNT_ATTR_NOEXEC, error);
    if (r < 0)
        return r;

    r = make_view(views, (struct View){.path = JAIL_INITRAMFS}, jail->initramfs_fd, "", MOUNT_ATTR_NOEXEC, error);
    if (r < 0)
        return r;

    ARRAY_FOREACH(folder, shared_folders, ELEMENTSOF(shared_folders)) {
        if (!path_is_folder(*folder))
            continue;

        r = make_view(views, (struct View){.path = *folder, .is_folder = true}, AT_FDCWD, *folder, 0, error);
        if (r < 0)
            return r;
    }
    return 0;
}

static bool attach_view(const struct View *view) {
    const char *name = view->path + 1;

    return (view->is_folder ? mkdir(name, 0755) : mknod(name, S_IFREG | 0444, 0)) == 0 &&
           move_mount(view->fd, "", AT_FDCWD, name, MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

static bool make_device(const char *name, dev_t number) {
    return mknod(name, S_IFCHR | 0666, number) == 0;
}

static int enter_root(const Jail *jail, const Views *views, Error *error) {
    bool is_filled;

    umask(0);
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("jail", jail->folder, "tmpfs", MS_NOSUID | MS_NOEXEC, "mode=755,size=64k") < 0 || chdir(jail->folder) < 0)
        return error_set(error, -errno, "cannot make the jail's root: %m");

    is_filled = mkdir("usr", 0755) == 0 && mkdir("usr/bin", 0755) == 0 && mkdir("usr/lib", 0755) == 0 &&
                mkdir("usr/share", 0755) == 0 && symlink("usr/lib", "lib") == 0 && symlink("usr/lib64", "lib64") == 0;
    for (size_t i = 0; is_filled && i < views->count; i++)
        is_filled = attach_view(&views->items[i]);
    if (!is_filled)
        return error_set(error, -errno, "cannot fill the jail: %m");

    /* QEMU probes for proper file locks on /dev/null, and quietly uses weaker ones without it. */
    if (mkdir("dev", 0755) < 0 || !make_device("dev/null", makedev(1, 3)) ||
        !make_device("dev/urandom", makedev(1, 9)) || (views->kvm != 0 && !make_device("dev/kvm", views->kvm)))
        return error_set(error, -errno, "cannot make the jail's devices: %m");

    if (syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0 ||
        mount(NULL, "/", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NOEXEC, NULL) < 0)
        return error_set(error, -errno, "cannot enter the jail: %m");
    return 0;
}

static int arrange_descriptors(const Jail *jail, int tap_fd, Error *error) {
    int fds[] = {
        open("/dev/null", O_RDONLY), jail->console_fd, jail->console_fd, jail->control_fd, jail->channel_fd, tap_fd};
    int count = jail->is_jailer ? JAIL_CONTROL_FD : (int)ELEMENTSOF(fds);

    /* In two passes, because a descriptor may have the number that another one is to get. */
    for (int i = 0; i < count; i++)
        fds[i] = fcntl(fds[i], F_DUPFD, count);
    for (int i = 0; i < count; i++)
        if (dup2(fds[i], i) < 0)
            return error_set(error, -errno, "cannot pass the VMM its descriptors: %m");

    closefrom(count);
    return 0;
}

static int confine(const Jail *jail, const Views *views, Error *error) {
    int tap_fd = jail->is_jailer ? -1 : network_open_tap();
    int r;

    /* Merged pages let one guest learn what another has in memory. A process can inherit the merging of all its pages,
     * as under systemd's MemoryKSM. A kernel that gives EINVAL has no such setting. */
    if (prctl(PR_SET_MEMORY_MERGE, 0UL, 0UL, 0UL, 0UL) < 0 && errno != EINVAL)
        return error_set(error, -errno, "cannot keep the guest's memory from being merged: %m");

    if (jail->is_jailer)
        return arrange_descriptors(jail, tap_fd, error);
    if (tap_fd < 0)
        return error_set(error, tap_fd, "cannot open the VM's tap: %m");

    r = enter_root(jail, views, error);
    if (r < 0)
        return r;

    r = arrange_descriptors(jail, tap_fd, error);
    if (r < 0)
        return r;

    r = privilege_drop(jail->uid, jail->uid, error);
    if (r < 0)
        return r;

    return syscalls_restrict(error);
}

static _Noreturn void become_vmm(const Jail *jail, const Views *views, int release_fd) {
    Error error = {0};
    char byte;

    if (read(release_fd, &byte, 1) != 1)
        _exit(EXIT_FAILURE);

    /* Leave the agent's process group and terminal, so that a signal to those does not end the VMs. */
    setsid();
    process_reset_signals();
    setrlimit(RLIMIT_CORE, &(struct rlimit){.rlim_cur = 0, .rlim_max = 0});
    dup2(jail->console_fd, STDERR_FILENO);

    if (confine(jail, views, &error) >= 0) {
        char **argv = (char **)jail->argv;

        execve(jail->is_jailer ? argv[0] : JAIL_PROGRAM, argv, (char *const[]){NULL});
        error_format(&error, -errno, false, "cannot run the VMM: %m");
    }

    dprintf(STDERR_FILENO, "%s\n", error.message);
    _exit(EXIT_FAILURE);
}

int jail_spawn(const Jail *jail, pid_t *ret_pid, int *ret_release_fd, Error *error) {
    _cleanup_(views_done) Views views = {0};
    _cleanup_close_ int read_fd = -1, write_fd = -1;
    int ends[2], r;
    pid_t pid;

    if (!jail->is_jailer) {
        r = make_views(jail, &views, error);
        if (r < 0)
            return r;
    }

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(error, -errno, "cannot make a pipe: %m");
    read_fd = ends[0];
    write_fd = ends[1];

    pid = keeper_fork(jail->folder, jail->uid, NAMESPACES, error);
    if (pid < 0)
        return pid;
    if (pid == 0) {
        closep(&write_fd);
        become_vmm(jail, &views, read_fd);
    }

    *ret_pid = pid;
    *ret_release_fd = TAKE_FD(write_fd);
    return 0;
}
