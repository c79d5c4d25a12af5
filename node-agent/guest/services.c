#include "node-agent/guest/services.h"

#include <linux/securebits.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/tar-tree.h"
#include "lib/base/text.h"
#include "node-agent/guest/command.h"
#include "node-agent/guest/contents.h"
#include "node-agent/guest/entries.h"
#include "node-agent/guest/export.h"
#include "node-agent/guest/jobs.h"
#include "node-agent/guest/watch.h"

typedef int (*Service)(const TaskSpec *spec, Error *error);

static int read_root(const TaskSpec *spec, Error *error) {
    return export_root(STDOUT_FILENO, error);
}

static int read_tree(const TaskSpec *spec, Error *error) {
    return tar_tree_write(spec->target, STDOUT_FILENO, error);
}

static int write_tree(const TaskSpec *spec, Error *error) {
    bool is_one = !isempty(spec->name);
    _cleanup_free_ char *destination = is_one ? tar_tree_destination(spec->target, spec->name) : xstrdup(spec->target);
    int r;

    r = folder_make_above(destination, error);
    if (r < 0)
        return r;

    r = tar_tree_read(STDIN_FILENO, destination, is_one, NULL, error);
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
    waitpid(sender, NULL, 0);
    return 0;
}

static int run_as_user(Service run, const TaskSpec *spec, Error *error) {
    _cleanup_free_ char *target = NULL;
    TaskSpec expanded = *spec;
    int r;

    if (spec->overrides_permissions && prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0)
        return error_set(error, -errno, "cannot keep root's rights: %m");

    r = command_enter(spec, NULL, error);
    if (r < 0)
        return r == -ENOENT && spec->overrides_permissions ? -ENOKEY : r;

    target = command_expand_home(spec->target);
    expanded.target = target;
    return run(&expanded, error);
}

int service_run(const TaskSpec *spec, Error *error) {
    static const struct {
        Service run;
        bool is_as_user;
    } services[] = {
        [TASK_SPEC__KIND__LOGS] = {.run = job_serve},
        [TASK_SPEC__KIND__FOLLOW] = {.run = job_serve},
        [TASK_SPEC__KIND__WAIT] = {.run = job_serve},
        [TASK_SPEC__KIND__SIGNAL] = {.run = job_serve},
        [TASK_SPEC__KIND__READ_FILE] = {.run = contents_read, .is_as_user = true},
        [TASK_SPEC__KIND__WRITE_FILE] = {.run = contents_write, .is_as_user = true},
        [TASK_SPEC__KIND__READ_TREE] = {.run = read_tree, .is_as_user = true},
        [TASK_SPEC__KIND__WRITE_TREE] = {.run = write_tree, .is_as_user = true},
        [TASK_SPEC__KIND__CONNECT] = {.run = connect_port},
        [TASK_SPEC__KIND__READ_ROOT] = {.run = read_root},
        [TASK_SPEC__KIND__STAT] = {.run = entry_show, .is_as_user = true},
        [TASK_SPEC__KIND__LIST_FOLDER] = {.run = entry_list, .is_as_user = true},
        [TASK_SPEC__KIND__MAKE_FOLDER] = {.run = entry_make_folder, .is_as_user = true},
        [TASK_SPEC__KIND__MOVE] = {.run = entry_move, .is_as_user = true},
        [TASK_SPEC__KIND__REMOVE] = {.run = entry_remove, .is_as_user = true},
        [TASK_SPEC__KIND__WATCH] = {.run = watch_run, .is_as_user = true},
        [TASK_SPEC__KIND__WATCH_SESSION] = {.run = watch_run, .is_as_user = true},
        [TASK_SPEC__KIND__WRITE_FILES] = {.run = contents_write_many, .is_as_user = true},
    };

    if ((size_t)spec->kind >= ELEMENTSOF(services) || !services[spec->kind].run)
        return error_set(error, -ENOSYS, "this sandbox's refit-init is too old for that; reboot the sandbox");

    if (services[spec->kind].is_as_user)
        return run_as_user(services[spec->kind].run, spec, error);
    return services[spec->kind].run(spec, error);
}
