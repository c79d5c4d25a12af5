#include "node-agent/guest/processes.h"

#include <limits.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

#define KTHREADD_PID 2

typedef struct Visitor {
    int (*visit)(const OpenFile *file, void *userdata);
    void *userdata;
} Visitor;

/* The name in brackets is followed by the state, the parent, the group and the session. */
Kin process_read_kin(pid_t pid) {
    _cleanup_free_ char *path = xasprintf("/proc/%d/stat", pid);
    _cleanup_buffer_ Buffer stat = {0};
    char *cursor = file_read(path, 4 * KIB, &stat, NULL) < 0 ? NULL : strrchr(buffer_text(&stat), ')');
    Kin kin = {0};

    if (cursor) {
        kin.parent = (pid_t)strtol(cursor + strlen(") S"), &cursor, 10);
        kin.session = (pid_t)strtol(strchrnul(cursor + 1, ' '), NULL, 10);
    }
    return kin;
}

/* `name` is a descriptor's number, or leads out of their folder. */
static int visit_link(const Visitor *visitor, pid_t pid, int fd, const char *name) {
    _cleanup_free_ char *link = xasprintf("/proc/%d/fd/%s", pid, name);
    char target[PATH_MAX] = "";

    if (readlink(link, target, sizeof(target) - 1) < 0)
        return 0;
    return visitor->visit(&(OpenFile){.pid = pid, .fd = fd, .link = link, .target = target}, visitor->userdata);
}

static int visit_files(pid_t pid, void *visitor) {
    _cleanup_free_ char *folder = xasprintf("/proc/%d/fd", pid);
    _cleanup_strings_ Vector names = {0};
    uint64_t fd = 0;
    int r;

    folder_list(folder, &names, NULL);
    VECTOR_FOREACH(const char, name, &names) {
        parse_uint(name, &fd);
        r = visit_link(visitor, pid, (int)fd, name);
        if (r < 0)
            return r;
    }

    r = visit_link(visitor, pid, -1, "../cwd");
    if (r < 0)
        return r;

    return visit_link(visitor, pid, -1, "../exe");
}

/* The kernel's own threads have no parent but kthreadd. */
int processes_visit(int (*visit)(pid_t pid, void *userdata), void *userdata) {
    _cleanup_strings_ Vector names = {0};
    uint64_t pid;
    int r;

    r = folder_list("/proc", &names, NULL);
    if (r < 0)
        return r;

    VECTOR_FOREACH(const char, name, &names) {
        if (parse_uint(name, &pid) < 0 || pid <= KTHREADD_PID || process_read_kin((pid_t)pid).parent == KTHREADD_PID)
            continue;

        r = visit((pid_t)pid, userdata);
        if (r < 0)
            return r;
    }
    return 0;
}

int processes_visit_files(int (*visit)(const OpenFile *file, void *userdata), void *userdata) {
    return processes_visit(visit_files, &(Visitor){.visit = visit, .userdata = userdata});
}
