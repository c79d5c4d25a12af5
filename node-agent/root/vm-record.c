#include "node-agent/root/vm-record.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/pidfd.h>

#include "lib/base/file.h"
#include "lib/base/host.h"
#include "lib/base/text.h"

#define RECORD_NAME "process"

/* In /proc/PID/stat, counted from the field after the command's name. */
#define STATE_FIELD 1
#define START_TIME_FIELD 20
#define WAIT_STATUS_FIELD 50

static int read_field(pid_t pid, int number, char **ret, Error *error) {
    _cleanup_free_ char *path = xasprintf("/proc/%d/stat", pid);
    _cleanup_buffer_ Buffer stat = {0};
    const char *field = NULL;
    char *cursor;
    int r;

    r = file_read(path, 4 * KIB, &stat, error);
    if (r < 0)
        return r == -ENOENT ? -ESRCH : r;

    cursor = strrchr(stat.data, ')');
    for (int i = 0; i <= number; i++)
        field = strsep(&cursor, " ");
    if (!field)
        return error_set(error, -EIO, "cannot understand %s", path);

    *ret = xstrdup(field);
    return 0;
}

static int read_birth(pid_t pid, VmRecord *record, Error *error) {
    _cleanup_free_ char *tick = NULL;
    int r = read_field(pid, START_TIME_FIELD, &tick, error);

    if (r < 0)
        return r;

    snprintf(record->birth, sizeof(record->birth), "%s/%s", host_boot_id(), tick);
    return 0;
}

static unsigned long count_filters(const char *status) {
    const char *label = "\nSeccomp_filters:", *line = strstr(status, label);

    return line ? strtoul(line + strlen(label), NULL, 10) : 0;
}

/* The filter of the agent's unit, which every VMM inherits, does not count. */
bool vm_record_has_seccomp(const VmRecord *record) {
    _cleanup_free_ char *path = xasprintf("/proc/%d/status", record->pid), *own = NULL, *status = NULL;

    return file_read_text(path, 64 * KIB, &status, NULL) >= 0 &&
           file_read_text("/proc/self/status", 64 * KIB, &own, NULL) >= 0 && count_filters(status) > count_filters(own);
}

bool vm_record_is_stopped(const VmRecord *record) {
    _cleanup_free_ char *state = NULL;

    return read_field(record->pid, STATE_FIELD, &state, NULL) >= 0 && streq(state, "T");
}

int vm_record_read_wait_status(const VmRecord *record, int *ret) {
    _cleanup_free_ char *text = NULL;
    uint64_t wait_status;
    VmRecord found;

    /* The birth is read last: if it still matches, the status was that process's too. */
    if (read_field(record->pid, WAIT_STATUS_FIELD, &text, NULL) < 0 || parse_uint(text_strip(text), &wait_status) < 0 ||
        read_birth(record->pid, &found, NULL) < 0 || !streq(found.birth, record->birth))
        return -ESRCH;

    *ret = (int)wait_status;
    return 0;
}

/* The file is not synced, because a crash of the host that loses it also ends the process. */
int vm_record_write(const char *folder, pid_t pid, uid_t uid, Error *error) {
    _cleanup_free_ char *path = path_join(folder, RECORD_NAME);
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    VmRecord record;
    int r;

    if (fd < 0)
        return error_set(error, -errno, "cannot write %s: %m", path);

    r = read_birth(pid, &record, error);
    if (r < 0)
        return r;

    if (dprintf(fd, "%d %u %s\n", pid, uid, record.birth) < 0)
        return error_set(error, -errno, "cannot write %s: %m", path);
    return 0;
}

int vm_record_read(const char *folder, VmRecord *ret, Error *error) {
    _cleanup_free_ char *path = path_join(folder, RECORD_NAME);
    _cleanup_buffer_ Buffer text = {0};
    uint64_t pid, uid;
    char *cursor;
    int r;

    r = file_read(path, KIB, &text, error);
    if (r < 0 && r != -ENOENT)
        return r;

    cursor = text.data;
    if (r < 0 || parse_uint(strsep(&cursor, " "), &pid) < 0 || parse_uint(strsep(&cursor, " "), &uid) < 0 || !cursor)
        return error_set(error, -ESRCH, "the VMM never started");

    *ret = (VmRecord){.pid = (pid_t)pid, .uid = (uid_t)uid};
    STRING_COPY(ret->birth, text_strip(cursor));
    return 0;
}

int vm_record_open_process(const VmRecord *record, Error *error) {
    _cleanup_close_ int fd = pidfd_open(record->pid, 0);
    VmRecord found;
    int r;

    /* EINVAL and ENOENT mean that the pid now belongs to some process's thread. */
    if (fd < 0 && errno != ESRCH && errno != EINVAL && errno != ENOENT)
        return error_set(error, -errno, "cannot look for process %d: %m", record->pid);

    /* The birth is read last: if it still matches, the descriptor is that process's too. */
    r = fd < 0 ? -ESRCH : read_birth(record->pid, &found, error);
    if (r < 0 && r != -ESRCH)
        return r;
    if (r < 0 || !streq(found.birth, record->birth) || poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0)
        return error_set(error, -ESRCH, "the VMM has ended");
    return TAKE_FD(fd);
}
