#include "node-agent/guest/restorable.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "node-agent/guest/machine.h"
#include "node-agent/guest/network.h"
#include "node-agent/guest/paths.h"
#include "node-agent/guest/processes.h"

/* For all of a checkpoint but the memory. */
#define OTHER_IMAGES_SIZE (4 * MIB)

typedef struct Check {
    pid_t inner;
    dev_t devices; /* the filesystem at /dev, which is the machine's and is not saved */
    Error *error;
} Check;

static int refuse(const OpenFile *file, const char *what, Error *error) {
    _cleanup_free_ char *path = xasprintf("/proc/%d/comm", file->pid), *name = NULL;

    file_read_text(path, KIB, &name, NULL);
    return error_set(error, -ENOTSUP, "its process \"%s\" %s (%.100s), which cannot be restored",
                     name ? text_strip(name) : "", what, file->target);
}

/* CRIU rebuilds a session by forking from its leader, or from a stand-in for that below init. Neither reaches an orphan
 * that another process has adopted. */
static bool has_reachable_session(pid_t pid, pid_t inner) {
    Kin kin = process_read_kin(pid);
    pid_t session = kin.session;

    while (pid != session && pid != inner && kin.parent != inner && kin.parent > 1) {
        pid = kin.parent;
        kin = process_read_kin(pid);
    }
    return pid == session || kin.session == session;
}

static int check_file(const OpenFile *file, void *userdata) {
    const Check *check = userdata;
    struct stat status;

    if (file->fd < 0 && startswith(file->target, "/memfd:"))
        return refuse(file, "runs a program that is only in memory", check->error);

    if (file->fd < 0 && !has_reachable_session(file->pid, check->inner))
        return refuse(file, "is an orphan that a process other than init has adopted", check->error);

    if (startswith(file->target, "/dev/") && stat(file->link, &status) == 0 && status.st_dev == check->devices &&
        !S_ISCHR(status.st_mode))
        return refuse(file, "has a disk or a file of /dev open", check->error);
    return 0;
}

static int check_room(Error *error) {
    uint64_t kib = machine_read_figure("/proc/meminfo", "AnonPages:") + machine_read_figure("/proc/meminfo", "Shmem:");
    uint64_t needed = kib * KIB + OTHER_IMAGES_SIZE;
    struct statvfs disk;

    if (statvfs(DISK_PATH, &disk) == 0 && disk.f_bavail * disk.f_bsize < needed)
        return error_set(error, -ENOSPC, "its processes take %s, and its disk has only %s free", FORMAT_SIZE(needed),
                         FORMAT_SIZE(disk.f_bavail * disk.f_bsize));
    return 0;
}

int restorable_check(pid_t inner, Error *error) {
    struct stat devices;
    int r;

    if (stat("/dev", &devices) < 0)
        return error_set(error, -errno, "cannot look at /dev: %m");

    if (network_was_changed())
        return error_set(error, -ENOTSUP, "it has a network address or device of its own, which cannot be restored");

    r = check_room(error);
    if (r < 0)
        return r;

    return processes_visit_files(check_file, &(Check){.inner = inner, .devices = devices.st_dev, .error = error});
}
