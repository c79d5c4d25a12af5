#include "node-agent/guest/family.h"

#include <dirent.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "node-agent/guest/container.h"
#include "node-agent/guest/machine.h"
#include "node-agent/guest/paths.h"
#include "node-agent/guest/processes.h"

/* As many as Linux allows. */
#define PIDS_MAX (4 * 1024 * 1024)

DEFINE_CLEANUP(DIR *, closedir)

static char *cgroup; /* NULL if it has none */

static int compare_pids(const void *a, const void *b) {
    return *(const pid_t *)a - *(const pid_t *)b;
}

/* /proc lists pids in rising order. A child that comes before its parent is missed, and is found by the next call. */
static void signal_descendants(int signal_number) {
    _cleanup_(closedirp) DIR *processes = opendir("/proc");
    _cleanup_buffer_ Buffer killed = BUFFER(PIDS_MAX * sizeof(pid_t));

    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        uint64_t number;
        pid_t pid, parent;

        if (parse_uint(entry->d_name, &number) < 0)
            continue;

        pid = (pid_t)number;
        parent = process_read_kin(pid).parent;
        if (parent == getpid() ||
            bsearch(&parent, buffer_text(&killed), killed.size / sizeof(pid), sizeof(pid), compare_pids)) {
            kill(pid, signal_number);
            buffer_append(&killed, &pid, sizeof(pid));
        }
    }
}

pid_t family_found(void) {
    cgroup = xasprintf(WORKLOAD_CGROUP_PATH "/task-%d", getpid());
    if (mkdir(cgroup, 0755) == 0 || errno == EEXIST)
        return container_fork(cgroup, 0);

    free(TAKE_PTR(cgroup));
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return fork();
}

static int signal_member(const char *line, void *number) {
    uint64_t pid;

    if (parse_uint(line, &pid) == 0 && pid > 0)
        kill((pid_t)pid, *(const int *)number);
    return 0;
}

void family_signal(int number) {
    _cleanup_free_ char *path = cgroup ? path_join(cgroup, number == SIGKILL ? "cgroup.kill" : "cgroup.procs") : NULL;
    _cleanup_buffer_ Buffer members = {0};

    if (!cgroup)
        signal_descendants(number);
    else if (number == SIGKILL)
        file_write_setting(path, "1", NULL);
    else if (file_read(path, PIDS_MAX * sizeof("4194304"), &members, NULL) >= 0)
        buffer_take_lines(&members, signal_member, &number);
}

bool family_has_ended(bool has_children) {
    _cleanup_free_ char *events = NULL;

    if (has_children || !cgroup || rmdir(cgroup) == 0)
        return !has_children;

    events = path_join(cgroup, "cgroup.events");
    return machine_read_figure(events, "populated ") == 0;
}
