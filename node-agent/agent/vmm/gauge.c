#include "node-agent/agent/vmm/gauge.h"

#include <inttypes.h>
#include <time.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

#define SAMPLING_USEC (5 * USEC_PER_SEC)

/* The number after `key` in one of /proc's files of "Key: value" lines. Takes `path`. */
static int read_number(char *path, const char *key, uint64_t *ret, Error *error) {
    _cleanup_free_ char *own_path = path, *text = NULL;
    const char *found;
    int r;

    r = file_read_text(path, 64 * KIB, &text, error);
    if (r < 0)
        return r;

    found = strstr(text, key);
    if (!found)
        return error_set(error, -EIO, "cannot understand %s", path);

    *ret = strtoull(found + strlen(key), NULL, 10);
    return 0;
}

static int take_sample(const Gauge *gauge, GaugeSample *ret, Error *error) {
    struct timespec used;
    clockid_t clock;

    if (gauge->pid == 0 || clock_getcpuclockid((pid_t)gauge->pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
        return error_set(error, -ESRCH, "cannot find the VMM's process");

    *ret = (GaugeSample){.time_usec = now_monotonic(),
                         .cpu_usec = (usec_t)used.tv_sec * USEC_PER_SEC + (usec_t)used.tv_nsec / 1000};
    return 0;
}

void gauge_start(Gauge *gauge, int process_fd) {
    read_number(xasprintf("/proc/self/fdinfo/%d", process_fd), "\nPid:", &gauge->pid, NULL);
    take_sample(gauge, &gauge->newer, NULL);
    gauge->older = gauge->newer;
}

void gauge_tick(Gauge *gauge) {
    if (now_monotonic() < gauge->newer.time_usec + SAMPLING_USEC)
        return;

    gauge->older = gauge->newer;
    take_sample(gauge, &gauge->newer, NULL);
}

int gauge_read(const Gauge *gauge, HostUse *use, Error *error) {
    GaugeSample now;
    uint64_t kib;
    int r;

    r = take_sample(gauge, &now, error);
    if (r < 0)
        return r;

    /* The rest of what is resident is the VMM's own program, which all VMs share. */
    r = read_number(xasprintf("/proc/%" PRIu64 "/status", gauge->pid), "\nRssAnon:", &kib, error);
    if (r < 0)
        return r;

    use->cpu_thousandths =
        (uint32_t)(1000 * (now.cpu_usec - gauge->older.cpu_usec) / MAX(now.time_usec - gauge->older.time_usec, 1));
    use->cpu_usec = now.cpu_usec;
    use->memory_bytes = kib * KIB;
    return 0;
}
