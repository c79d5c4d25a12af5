#include "node-agent/root/launch.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/link/drill.h"
#include "lib/machine/boot.h"
#include "node-agent/root/jail.h"

/* In a Firecracker VM's folder: a link to the root that its jailer gives it. */
#define JAIL_LINK "jail"

#define LISTENING_ON(fd) "socket,server=on,wait=off,fd=" STRINGIFY(fd)

static int listen_at(const char *folder, const char *name, Error *error) {
    _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof(address.sun_path), "%s%s", folder, name);
    if (fd < 0 || bind(fd, &address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
        return error_set(error, -errno, "cannot make the VMM's socket %s: %m", name);
    return TAKE_FD(fd);
}

static void add_qemu_arguments(const Launch *launch, Vector *argv) {
    const RootRequest *request = launch->request;
    const Boot boot = {
        .kernel = JAIL_KERNEL,
        .initramfs = JAIL_INITRAMFS,
        .machine = request->machine,
        .emulated = request->emulated,
        .channel_backend = LISTENING_ON(JAIL_CHANNEL_FD),
        .network_backend = "tap,fd=" STRINGIFY(JAIL_TAP_FD),
    };

    boot_add_qemu_arguments(&boot, argv);
    STRINGS_ADD(argv, "-chardev", (LISTENING_ON(JAIL_CONTROL_FD) ",id=control"), "-mon", "control,mode=control");
    STRINGS_ADD(argv, "-name", request->vm.hex);
}

/* `jail` says who made the jail. */
static void add_probe_arguments(const char *jail, Vector *argv) {
    strings_add(argv, jail);
    vector_push(argv, must(get_current_dir_name()));
    vector_push(argv, xasprintf("%d", getpid()));
}

static int spawn_qemu(const Launch *launch, const char *program, pid_t *ret_pid, int *ret_release_fd, Error *error) {
    _cleanup_close_ int control = listen_at(launch->folder, JAIL_CONTROL, error);
    _cleanup_close_ int channel = listen_at(launch->folder, JAIL_CHANNEL, error);
    const RootRequest *request = launch->request;
    _cleanup_strings_ Vector argv = {0};

    if (control < 0 || channel < 0)
        return MIN(control, channel);

    strings_add(&argv, program);
    if (request->verb == ROOT_START_PROBE)
        add_probe_arguments(PROBE_IN_OWN_JAIL, &argv);
    else
        add_qemu_arguments(launch, &argv);

    return jail_spawn(
        &(Jail){
            .argv = (const char *const *)argv.items,
            .console_fd = launch->console_fd,
            .folder = launch->folder,
            .uid = launch->uid,
            .with_kvm = !request->emulated,
            .kernel_fd = launch->kernel_fd,
            .initramfs_fd = launch->initramfs_fd,
            .control_fd = control,
            .channel_fd = channel,
        },
        ret_pid, ret_release_fd, error);
}

static int open_jail(const char *folder) {
    _cleanup_free_ char *path = path_join(folder, JAIL_LINK);

    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static bool link_in(int jail, int fd, const char *name) {
    return linkat(fd, "", jail, name + (name[0] == '/'), AT_EMPTY_PATH) == 0;
}

static int fill_jail(const Launch *launch, const char *program, Error *error) {
    _cleanup_free_ char *root = xasprintf("%s/%s/root", basename(program), launch->request->vm.hex);
    _cleanup_free_ char *path = path_join(launch->folder, root), *link = path_join(launch->folder, JAIL_LINK);
    _cleanup_close_ int jail = -1, placeholder = -1;
    int r;

    r = folder_make(path, 0755, error);
    if (r < 0)
        return r;

    if (symlink(root, link) < 0 || (jail = open_jail(launch->folder)) < 0 ||
        !link_in(jail, launch->kernel_fd, JAIL_KERNEL) || !link_in(jail, launch->initramfs_fd, JAIL_INITRAMFS) ||
        (placeholder = openat(jail, "." JAIL_PLACEHOLDER, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0 ||
        ftruncate(placeholder, PLACEHOLDER_FILE_SIZE) < 0 || fchown(placeholder, launch->uid, launch->uid) < 0)
        return error_set(error, -errno, "cannot fill the jail: %m");
    return 0;
}

/* Firecracker's log shares a stream with the guest's console, so it is cut down to errors. */
static void add_jailer_arguments(const Launch *launch, const char *program, const char *base, Vector *argv) {
    _cleanup_free_ char *uid = xasprintf("%u", launch->uid);

    STRINGS_ADD(argv, launch->config->jailer_program, "--id", launch->request->vm.hex, "--exec-file", program);
    STRINGS_ADD(argv, "--uid", uid, "--gid", uid, "--chroot-base-dir", base, "--");
    if (launch->request->verb == ROOT_START_PROBE)
        add_probe_arguments(PROBE_IN_JAILERS_JAIL, argv);
    else
        STRINGS_ADD(argv, "--api-sock", JAIL_CONTROL, "--level", "Error");
}

static int spawn_firecracker(const Launch *launch, const char *program, pid_t *ret_pid, int *ret_release_fd,
                             Error *error) {
    _cleanup_free_ char *base = path_absolute(launch->folder);
    _cleanup_strings_ Vector argv = {0};
    int r;

    r = fill_jail(launch, program, error);
    if (r < 0)
        return r;

    add_jailer_arguments(launch, program, base, &argv);
    return jail_spawn(
        &(Jail){
            .argv = (const char *const *)argv.items,
            .folder = launch->folder,
            .uid = launch->uid,
            .console_fd = launch->console_fd,
            .is_jailer = true,
        },
        ret_pid, ret_release_fd, error);
}

/* A link to the VMM is followed anew for each VM, because an upgrade may point it elsewhere. */
int launch_spawn(const Launch *launch, pid_t *ret_pid, int *ret_release_fd, Error *error) {
    _cleanup_free_ char *probe = path_of_sibling_program(DRILL_PROGRAM);
    const char *named = launch->request->verb == ROOT_START_PROBE ? probe : launch->config->vmm_program;
    _cleanup_free_ char *program = realpath(named, NULL);

    if (!program)
        return error_set(error, -errno, "cannot open %s: %m", named);
    if (launch->config->vmm == VMM_FIRECRACKER)
        return spawn_firecracker(launch, program, ret_pid, ret_release_fd, error);
    return spawn_qemu(launch, program, ret_pid, ret_release_fd, error);
}

VmmKind launch_kind(const char *folder) {
    _cleanup_close_ int jail = open_jail(folder);

    return jail >= 0 ? VMM_FIRECRACKER : VMM_QEMU;
}

/* Firecracker owns the folder that its sockets are in, so a link there might lead root to any socket on the host. */
int launch_find_socket(const char *folder, const char *name, uid_t uid, Error *error) {
    _cleanup_free_ char *path = xasprintf("%s%s%s", folder, launch_kind(folder) == VMM_QEMU ? "" : "/" JAIL_LINK, name);
    _cleanup_close_ int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISSOCK(status.st_mode) ||
        fchownat(fd, "", uid, (gid_t)-1, AT_EMPTY_PATH) < 0)
        return error_set(error, -ENOENT, "the VMM has no socket %s", name);
    return TAKE_FD(fd);
}

bool launch_was_given_disk(const char *folder, int disk_fd) {
    _cleanup_close_ int jail = open_jail(folder);
    struct stat given, disk;

    return fstatat(jail, DRIVE_DISK, &given, AT_SYMLINK_NOFOLLOW) == 0 && fstat(disk_fd, &disk) == 0 &&
           given.st_dev == disk.st_dev && given.st_ino == disk.st_ino;
}

/* The agent still owns the files, so the VMM cannot change their modes. No other user has a path to them. */
int launch_give_drives(const char *folder, uid_t uid, int image_fd, int disk_fd, Error *error) {
    _cleanup_close_ int jail = open_jail(folder);

    if (jail < 0 || fchmod(image_fd, 0644) < 0 || fchown(disk_fd, (uid_t)-1, uid) < 0 || fchmod(disk_fd, 0660) < 0 ||
        !link_in(jail, image_fd, DRIVE_IMAGE) || !link_in(jail, disk_fd, DRIVE_DISK))
        return error_set(error, -errno, "cannot put the drives into the jail: %m");
    return 0;
}
