#include "node-agent/root/cgroup.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

#define ROOT "/sys/fs/cgroup"
#define UNIFIED_PARENT ROOT "/refit"
#define RECORD_NAME "cgroups"
#define CPU_PERIOD_USEC 100000

enum {
    MEMORY,
    CPU,
    PIDS,
    CONTROLLER_COUNT
};

static const char *const controllers[CONTROLLER_COUNT] = {"memory", "cpu", "pids"};

static bool is_unified(void) {
    return path_exists(ROOT "/cgroup.controllers");
}

static int set(const char *group, const char *name, const char *value, Error *error) {
    _cleanup_free_ char *path = path_join(group, name);
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CLOEXEC);

    return fd < 0 || write(fd, value, strlen(value)) < 0 ? error_set(error, -errno, "cannot write %s: %m", path) : 0;
}

static int set_number(const char *group, const char *name, uint64_t number, Error *error) {
    _cleanup_free_ char *value = xasprintf("%" PRIu64, number);

    return set(group, name, value, error);
}

/* In a container, what is mounted is the agent's own group already. */
static char *find_parent(const char *controller) {
    _cleanup_free_ char *word = xasprintf(",%s,", controller);
    _cleanup_buffer_ Buffer own = {0};

    if (is_unified())
        return xstrdup(UNIFIED_PARENT);

    file_read("/proc/self/cgroup", MIB, &own, NULL);
    for (char *cursor = own.data, *line; (line = text_next_line(&cursor));) {
        _cleanup_free_ char *names = NULL, *path = NULL;

        strsep(&line, ":");
        names = xasprintf(",%s,", strsep(&line, ":") ?: "");
        path = xasprintf(ROOT "/%s%s", controller, line ?: "");
        if (strstr(names, word) && path_is_folder(path))
            return TAKE_PTR(path);
    }
    return path_join(ROOT, controller);
}

int cgroup_prepare(Error *error) {
    int r = 0;

    if (is_unified()) {
        r = set(ROOT, "cgroup.subtree_control", "+memory +cpu +pids", error);
        if (r >= 0)
            r = folder_make(UNIFIED_PARENT, 0755, error);
        if (r >= 0)
            r = set(UNIFIED_PARENT, "cgroup.subtree_control", "+memory +cpu +pids", error);
    }

    for (size_t i = 0; r >= 0 && i < CONTROLLER_COUNT; i++) {
        _cleanup_free_ char *parent = find_parent(controllers[i]), *members = path_join(parent, "cgroup.procs");

        if (access(members, W_OK) < 0)
            r = error_set(error, -errno, "cannot write %s: %m", members);
    }
    return r < 0 ? error_prefix(error, r, "cannot limit VMs with cgroups (\"cgroups: false\" runs them with no limits)")
                 : 0;
}

/* A VM that swapped would take more than its share. Not every kernel counts swap, so that limit may be absent. */
static int apply_limits(const Vector *groups, const Limits *limits, Error *error) {
    const char *memory = groups->items[MEMORY], *cpu = groups->items[CPU];
    bool v2 = is_unified();
    int r;

    r = set_number(memory, v2 ? "memory.max" : "memory.limit_in_bytes", limits->memory_bytes, error);
    set_number(memory, v2 ? "memory.swap.max" : "memory.memsw.limit_in_bytes", v2 ? 0 : limits->memory_bytes, NULL);
    if (r >= 0)
        r = set_number(cpu, v2 ? "cpu.max" : "cpu.cfs_quota_us", CPU_PERIOD_USEC * limits->cpu_percent / 100, error);

    /* v1 refuses a quota above its parent's, and then that one binds. */
    if (r == -EINVAL && !v2)
        r = 0;
    return r < 0 ? r : set_number(groups->items[PIDS], "pids.max", limits->threads, error);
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
    for (size_t i = 0; r >= 0 && i < (is_unified() ? 1 : groups.count); i++)
        r = set_number(groups.items[i], "cgroup.procs", (uint64_t)pid, error);
    return r;
}

int cgroup_freeze(const char *folder, Error *error) {
    _cleanup_free_ char *group = xasprintf(UNIFIED_PARENT "/refit-%s", basename(folder));

    return is_unified() && path_is_folder(group) ? set(group, "cgroup.freeze", "1", error) : 0;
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
