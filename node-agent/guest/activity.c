#include "node-agent/guest/activity.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/machine/guest-network.h"
#include "node-agent/guest/machine.h"

#define SAMPLE_USEC_MAX (5 * USEC_PER_SEC)
#define SAMPLES_PER_LIMIT 4
#define BUSY_CPU_PERCENT 10

/* A quiet kernel still sends a few packets of its own, to look for routers. */
#define QUIET_BYTES_MAX 256

static usec_t used_usec, sampled_usec;
static uint64_t cpu_usec, sent_bytes, oom_kills;

static uint64_t read_cpu_usec(void) {
    _cleanup_free_ char *text = NULL;
    uint64_t ticks = 0;
    char *cursor;

    if (file_read_text("/proc/stat", MIB, &text, NULL) < 0)
        return 0;

    /* The first three figures are the time in user space, that at a low priority, and the time in the kernel. */
    cursor = text + strlen("cpu");
    for (int i = 0; i < 3; i++)
        ticks += strtoull(cursor, &cursor, 10);
    return ticks * USEC_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK);
}

/* A line has "LOCAL:PORT REMOTE:PORT STATE", and an address ends with its last 32 bits as they lie in memory. */
static int stop_at_outbound(const char *line, void *userdata) {
    char own[16], local[64], remote[64], state[8];

    snprintf(own, sizeof(own), "%08X:", htonl(GUEST_ADDRESS));
    if (sscanf(line, "%*s %63s %63s %7s", local, remote, state) == 3 && strtol(state, NULL, 16) == TCP_ESTABLISHED &&
        strstr(local, own) && !strstr(remote, own))
        return -EISCONN;
    return 0;
}

static bool has_outbound_connection(const char *table) {
    _cleanup_buffer_ Buffer lines = {0};

    return file_read(table, 16 * MIB, &lines, NULL) >= 0 && buffer_take_lines(&lines, stop_at_outbound, NULL) < 0;
}

static bool was_used_in(usec_t span) {
    uint64_t cpu_before = TAKE_VALUE(cpu_usec, read_cpu_usec());
    uint64_t sent_before = TAKE_VALUE(sent_bytes, machine_read_figure("/sys/class/net/eth0/statistics/tx_bytes", ""));

    return (cpu_usec - cpu_before) * 100 > span * BUSY_CPU_PERCENT || sent_bytes - sent_before > QUIET_BYTES_MAX ||
           has_outbound_connection("/proc/net/tcp") || has_outbound_connection("/proc/net/tcp6");
}

usec_t activity_sample(usec_t limit, bool has_clients, usec_t now) {
    usec_t interval = MIN(limit / SAMPLES_PER_LIMIT, SAMPLE_USEC_MAX);

    if (limit == 0 || has_clients)
        used_usec = now;
    if (limit == 0)
        return UINT64_MAX;

    if (now >= sampled_usec + interval && was_used_in(now - TAKE_VALUE(sampled_usec, now)))
        used_usec = now;
    return sampled_usec + interval;
}

bool activity_is_idle(usec_t limit) {
    return limit > 0 && sampled_usec >= used_usec + limit;
}

void activity_restart(void) {
    used_usec = now_monotonic();
    activity_count_oom_kills();
}

uint64_t activity_count_oom_kills(void) {
    oom_kills = machine_read_figure("/proc/vmstat", "oom_kill ");
    return oom_kills;
}

uint64_t activity_oom_kills(void) {
    return oom_kills;
}
