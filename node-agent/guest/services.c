#include "node-agent/guest/services.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/tar-tree.h"
#include "lib/base/text.h"
#include "node-agent/guest/command.h"
#include "node-agent/guest/jobs.h"

/* A pipe or a device might never answer, and would hold up a drain. */
static bool is_special(const char *path) {
    struct stat status;

    return stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

static int read_file(const TaskSpec *spec, Error *error) {
    _cleanup_close_ int fd = open(spec->target, O_RDONLY | O_NONBLOCK);
    int r;

    if (fd < 0)
        return error_set(error, -errno, "cannot read %s: %m", spec->target);
    if (is_special(spec->target))
        return error_set(error, -EINVAL, "%s is not a file", spec->target);

    r = fd_copy(fd, STDOUT_FILENO);
    if (r < 0)
        return error_set(error, r, "cannot read %s: %m", spec->target);
    return 0;
}

static int copy_input(int fd) {
    int r = fd_copy(STDIN_FILENO, fd);

    if (r < 0)
        return r;

    if (fsync(fd) < 0 && errno != EINVAL)
        return -errno;
    return 0;
}

/* `old` is the file whose owner and permissions the new one gets, or NULL. */
static int write_and_rename(const char *partial, const char *path, const struct stat *old) {
    _cleanup_close_ int fd = open(partial, O_WRONLY | O_CREAT | O_EXCL, 0666);
    int r;

    if (fd < 0)
        return -errno;

    /* Only root can give a file away. */
    if (old && ((fchown(fd, old->st_uid, old->st_gid) < 0 && errno != EPERM) || fchmod(fd, old->st_mode & 0777) < 0))
        return -errno;

    r = copy_input(fd);
    if (r < 0)
        return r;

    return rename(partial, path) < 0 ? -errno : 0;
}

/* The old file stays until the new one is whole. */
static int replace_file(const char *path) {
    _cleanup_free_ char *partial = xasprintf("%.*s.refit-partial-%d", (int)(basename(path) - path), path, getpid());
    struct stat old;
    bool exists = stat(path, &old) == 0;
    int r;

    if (exists && access(path, W_OK) < 0)
        return -errno;

    unlink(partial);
    r = write_and_rename(partial, path, exists ? &old : NULL);
    if (r < 0)
        unlink(partial);

    sync();
    return r;
}

/* A device, or a file in /proc or /sys, can only be written where it is. */
static bool can_be_replaced(const char *path) {
    struct statvfs filesystem;

    return !is_special(path) && !path_is_folder(path) && (statvfs(path, &filesystem) < 0 || filesystem.f_blocks > 0);
}

static int write_in_place(const char *path) {
    _cleanup_close_ int fd = open(path, O_WRONLY | O_TRUNC | O_NONBLOCK);

    if (fd < 0)
        return -errno;
    return copy_input(fd);
}

static int write_file(const TaskSpec *spec, Error *error) {
    _cleanup_free_ char *resolved = realpath(spec->target, NULL);
    const char *path = text_or(resolved, spec->target);
    int r = can_be_replaced(path) ? replace_file(path) : write_in_place(path);

    if (r < 0)
        return error_set(error, r, "cannot write %s: %m", spec->target);
    return 0;
}

static int read_tree(const TaskSpec *spec, Error *error) {
    return tar_tree_write(spec->target, STDOUT_FILENO, error);
}

static int write_tree(const TaskSpec *spec, Error *error) {
    bool is_one = !isempty(spec->name);
    _cleanup_free_ char *destination = is_one ? tar_tree_destination(spec->target, spec->name) : xstrdup(spec->target);
    int r = tar_tree_read(STDIN_FILENO, destination, is_one, NULL, error);

    sync();
    return r;
}

static int dial(const void *address, socklen_t size) {
    _cleanup_close_ int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);

    if (fd < 0 || connect(fd, (const struct sockaddr *)address, size) < 0)
        return -errno;
    return TAKE_FD(fd);
}

static int connect_port(const TaskSpec *spec, Error *error) {
    struct sockaddr_in v4 = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)spec->number),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = v4.sin_port, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    _cleanup_close_ int fd = dial(&v4, sizeof(v4));
    pid_t sender;

    if (fd < 0)
        fd = dial(&v6, sizeof(v6));
    if (fd < 0)
        return error_set(error, fd, "cannot connect to port %u in the sandbox: %m", spec->number);

    sender = fork();
    if (sender < 0)
        return error_set(error, -errno, "cannot fork: %m");
    if (sender == 0)
        _exit(fd_copy(STDIN_FILENO, fd) < 0 || shutdown(fd, SHUT_WR) < 0);

    fd_copy(fd, STDOUT_FILENO);
    kill(sender, SIGKILL);
    return 0;
}

int service_run(const TaskSpec *spec, Error *error) {
    static const struct {
        int (*run)(const TaskSpec *spec, Error *error);
        bool is_inside; /* the sandbox's root */
    } services[] = {
        [TASK_SPEC__KIND__LOGS] = {.run = job_serve},
        [TASK_SPEC__KIND__FOLLOW] = {.run = job_serve},
        [TASK_SPEC__KIND__WAIT] = {.run = job_serve},
        [TASK_SPEC__KIND__SIGNAL] = {.run = job_serve},
        [TASK_SPEC__KIND__READ_FILE] = {.run = read_file, .is_inside = true},
        [TASK_SPEC__KIND__WRITE_FILE] = {.run = write_file, .is_inside = true},
        [TASK_SPEC__KIND__READ_TREE] = {.run = read_tree, .is_inside = true},
        [TASK_SPEC__KIND__WRITE_TREE] = {.run = write_tree, .is_inside = true},
        [TASK_SPEC__KIND__CONNECT] = {.run = connect_port},
    };
    int r;

    if ((size_t)spec->kind >= ELEMENTSOF(services) || !services[spec->kind].run)
        return error_set(error, -ENOSYS, "this sandbox's refit-init is too old for that; reboot the sandbox");

    if (services[spec->kind].is_inside) {
        r = command_enter(spec, NULL, error);
        if (r < 0)
            return r;
    }

    return services[spec->kind].run(spec, error);
}
