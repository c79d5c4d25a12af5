#include "node-agent/root/cgroup.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define DELEGATED_PARENT CGROUP_ROOT "/machine.slice/refit-vms.service"
#define OWN_PARENT CGROUP_ROOT "/refit"
#define CONTROLLERS "+memory +cpu +pids"
#define RECORD_NAME "cgroups"
#define CPU_PERIOD_USEC 100000

/* Against 100 for an ordinary process, so that busy guests cannot starve the programs that serve them. */
#define CPU_WEIGHT 10

enum {
    MEMORY,
    CPU,
    PIDS,
    CONTROLLER_COUNT
};

static const char *const controllers[CONTROLLER_COUNT] = {[MEMORY] = "memory", [CPU] = "cpu", [PIDS] = "pids"};

static bool is_unified(void) {
    return path_exists(CGROUP_ROOT "/cgroup.controllers");
}

static int write_setting(const char *group, const char *name, const char *value, Error *error) {
    _cleanup_free_ char *path = path_join(group, name);

    return file_write_setting(path, value, error);
}

static int set_number(const char *group, const char *name, uint64_t number, Error *error) {
    _cleanup_free_ char *value = xasprintf("%" PRIu64, number);

    return write_setting(group, name, value, error);
}

/* In a container, the mounted hierarchy starts at the agent's own group, so the path from /proc may not exist. */
static char *find_parent(const char *controller) {
    _cleanup_free_ char *word = xasprintf(",%s,", controller);
    _cleanup_buffer_ Buffer own = {0};

    if (is_unified())
        return xstrdup(path_is_folder(DELEGATED_PARENT) ? DELEGATED_PARENT : OWN_PARENT);

    file_read("/proc/self/cgroup", MIB, &own, NULL);
    for (char *cursor = own.data, *line; (line = text_next_line(&cursor));) {
        _cleanup_free_ char *names = NULL, *path = NULL;

        strsep(&line, ":");
        names = xasprintf(",%s,", text_or(strsep(&line, ":"), ""));
        path = xasprintf(CGROUP_ROOT "/%s%s", controller, text_or(line, ""));
        if (strstr(names, word) && path_is_folder(path))
            return TAKE_PTR(path);
    }
    return path_join(CGROUP_ROOT, controller);
}

/* A group that passes controllers down can have no process itself, so the unit's own one moves into a leaf. */
static int prepare_delegated(Error *error) {
    _cleanup_free_ char *members = NULL;
    int r;

    r = folder_make(DELEGATED_PARENT "/unit", 0755, error);
    if (r < 0)
        return r;

    r = file_read_text(DELEGATED_PARENT "/cgroup.procs", KIB, &members, error);
    if (r < 0)
        return r;

    for (char *cursor = members, *pid; (pid = text_next_line(&cursor));)
        write_setting(DELEGATED_PARENT "/unit", "cgroup.procs", pid, NULL);
    return write_setting(DELEGATED_PARENT, "cgroup.subtree_control", CONTROLLERS, error);
}

static int prepare_unified(Error *error) {
    int r;

    if (path_is_folder(DELEGATED_PARENT))
        return prepare_delegated(error);

    r = write_setting(CGROUP_ROOT, "cgroup.subtree_control", CONTROLLERS, error);
    if (r < 0)
        return r;

    r = folder_make(OWN_PARENT, 0755, error);
    if (r < 0)
        return r;

    return write_setting(OWN_PARENT, "cgroup.subtree_control", CONTROLLERS, error);
}

static int prepare_parents(Error *error) {
    if (is_unified()) {
        int r = prepare_unified(error);

        if (r < 0)
            return r;
    }

    ARRAY_FOREACH(controller, controllers, CONTROLLER_COUNT) {
        _cleanup_free_ char *parent = find_parent(*controller), *members = path_join(parent, "cgroup.procs");

        if (access(members, W_OK) < 0)
            return error_set(error, -errno, "cannot write %s: %m", members);
    }
    return 0;
}

int cgroup_prepare(Error *error) {
    int r = prepare_parents(error);

    if (r < 0)
        return error_prefix(error, r, "cannot limit VMs with cgroups (\"cgroups: false\" runs them with no limits)");
    return 0;
}

/* A VM that swapped would take more than its share. Not every kernel counts swap, so that limit may be absent. */
static int limit_memory(const char *group, uint64_t bytes, Error *error) {
    int r;

    r = set_number(group, is_unified() ? "memory.max" : "memory.limit_in_bytes", bytes, error);
    if (r < 0)
        return r;

    if (is_unified())
        set_number(group, "memory.swap.max", 0, NULL);
    else
        set_number(group, "memory.memsw.limit_in_bytes", bytes, NULL);
    return 0;
}

static int limit_cpu(const char *group, uint64_t percent, Error *error) {
    uint64_t quota_usec = CPU_PERIOD_USEC * percent / 100;
    int r;

    r = is_unified() ? set_number(group, "cpu.weight", CPU_WEIGHT, error)
                     : set_number(group, "cpu.shares", CPU_WEIGHT * 1024 / 100, error);
    if (r < 0)
        return r;

    if (is_unified())
        return set_number(group, "cpu.max", quota_usec, error);

    /* v1 refuses a quota above its parent's, and then the parent's is the limit. */
    r = set_number(group, "cpu.cfs_quota_us", quota_usec, error);
    return r == -EINVAL ? 0 : r;
}

static int apply_limits(const Vector *groups, const Limits *limits, Error *error) {
    int r;

    r = limit_memory(groups->items[MEMORY], limits->memory_bytes, error);
    if (r < 0)
        return r;

    r = limit_cpu(groups->items[CPU], limits->cpu_percent, error);
    if (r < 0)
        return r;

    return set_number(groups->items[PIDS], "pids.max", limits->threads, error);
}

int cgroup_confine(const char *folder, pid_t pid, const Limits *limits, Error *error) {
    _cleanup_free_ char *record = path_join(folder, RECORD_NAME), *text = NULL;
    _cleanup_close_ int fd = open(record, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    _cleanup_strings_ Vector groups = {0};
    int r;

    ARRAY_FOREACH(controller, controllers, CONTROLLER_COUNT) {
        _cleanup_free_ char *parent = find_parent(*controller);

        vector_push(&groups, xasprintf("%s/refit-%s", parent, basename(folder)));
    }

    text = strings_join(&groups, "\n");
    if (fd < 0 || write_all(fd, text, strlen(text)) < 0)
        return error_set(error, -errno, "cannot write %s: %m", record);

    VECTOR_FOREACH(const char, group, &groups)
        if (mkdir(group, 0755) < 0 && errno != EEXIST)
            return error_set(error, -errno, "cannot make %s: %m", group);

    r = apply_limits(&groups, limits, error);
    if (r < 0)
        return r;

    /* Under v2, all controllers share one group. */
    for (size_t i = 0; i < (is_unified() ? 1 : groups.count); i++) {
        r = set_number(groups.items[i], "cgroup.procs", (uint64_t)pid, error);
        if (r < 0)
            return r;
    }
    return 0;
}

int cgroup_freeze(const char *folder, Error *error) {
    _cleanup_free_ char *record = path_join(folder, RECORD_NAME), *groups = NULL;
    char *cursor;

    if (!is_unified() || file_read_text(record, 64 * KIB, &groups, NULL) < 0)
        return 0;

    cursor = groups;
    return write_setting(strsep(&cursor, "\n"), "cgroup.freeze", "1", error);
}

int cgroup_remove(const char *folder, Error *error) {
    _cleanup_free_ char *record = path_join(folder, RECORD_NAME);
    _cleanup_buffer_ Buffer text = {0};

    file_read(record, 64 * KIB, &text, NULL);
    for (char *cursor = text.data, *group; (group = text_next_line(&cursor));)
        if (endswith(group, basename(folder)) && rmdir(group) < 0 && errno != ENOENT)
            return error_set(error, -errno, "cannot remove %s: %m", group);
    return 0;
}
