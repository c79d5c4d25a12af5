/* QEMU, through QMP. Its command line has set the machine up already. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/buffer.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/machine/boot.h"
#include "node-agent/agent/vmm/driver.h"

#define REPLY_SIZE_MAX (16 * KIB)

typedef struct Command {
    char *line;
    Fds fds;
} Command;

typedef struct Qmp {
    int fd;
    Watch watch;
    Buffer incoming;
    Vector queue;       /* the first command has been sent */
    bool has_paused;    /* since the last tick */
    bool may_be_paused; /* under an earlier agent */
} Qmp;

static void drop_first(Qmp *qmp) {
    Command *command = qmp->queue.items[0];

    vector_remove_at(&qmp->queue, 0);
    fds_done(&command->fds);
    free(command->line);
    free(command);
}

static void fail(Vmm *vmm, const char *reason) {
    Qmp *qmp = vmm->state;

    vmm_fail(vmm, reason);
    watch_stop(&qmp->watch);
    while (qmp->queue.count > 0)
        drop_first(qmp);
}

/* Commands go one at a time, because QEMU keeps only the last descriptor that it received. The agent's copy is closed
 * at once: QEMU's lock belongs to the open file, and would otherwise outlive QEMU. */
static void send_first(Vmm *vmm) {
    Qmp *qmp = vmm->state;
    Command *command = qmp->queue.items[0];
    int r = send_with_fds(qmp->fd, command->line, strlen(command->line), &command->fds);

    fds_done(&command->fds);
    if (r < 0)
        fail(vmm, "the VMM takes no commands");
}

/* Takes `arguments` and `fd`. */
static void execute(Vmm *vmm, const char *name, json_t *arguments, int fd) {
    _cleanup_json_ json_t *json = json_build("{ss so}", "execute", name, "arguments", arguments);
    Command *command = new0(Command);
    Qmp *qmp = vmm->state;

    *command = (Command){.line = json_format(json, false), .fds = {.items = {fd}, .count = fd >= 0}};
    vector_push(&qmp->queue, command);
    vmm->is_idle = false;

    if (vmm->has_failed)
        drop_first(qmp);
    else if (qmp->queue.count == 1)
        send_first(vmm);
}

static void take_line(Vmm *vmm, const char *line, size_t size) {
    _cleanup_json_ json_t *reply = NULL;
    Qmp *qmp = vmm->state;

    if (json_parse("", line, size, &reply, NULL) < 0)
        fail(vmm, "the VMM answered with something other than JSON");
    else if (json_at(reply, "error"))
        fail(vmm, json_text_at(reply, "error.desc"));
    else if (streq(json_text_at(reply, "event"), "BLOCK_IO_ERROR") && streq(json_text_at(reply, "data.action"), "stop"))
        qmp->has_paused = true;
    else if (json_at(reply, "QMP") && isempty(vmm->version)) {
        const json_t *version = json_at(reply, "QMP.version");

        snprintf(vmm->version, sizeof(vmm->version), "QEMU %" PRIu64 ".%" PRIu64 ".%" PRIu64 " (%s)",
                 json_count_at(version, "qemu.major"), json_count_at(version, "qemu.minor"),
                 json_count_at(version, "qemu.micro"), json_text_at(version, "package"));
        text_disarm(vmm->version);
        execute(vmm, "qmp_capabilities", json_object(), -1);
    } else if (json_at(reply, "return") && qmp->queue.count > 0) {
        drop_first(qmp);
        vmm->is_idle = qmp->queue.count == 0;
        if (!vmm->is_idle)
            send_first(vmm);
    }
}

static void on_readable(void *userdata) {
    Vmm *vmm = userdata;
    Qmp *qmp = vmm->state;
    bool was_idle = vmm->is_idle;
    char chunk[4 * KIB];
    ssize_t n = read(qmp->fd, chunk, sizeof(chunk));

    if (n < 0 && errno == EAGAIN)
        return;
    if (n <= 0)
        fail(vmm, "the VMM closed its control socket");
    else if (buffer_append(&qmp->incoming, chunk, (size_t)n) < 0)
        fail(vmm, "the VMM's answer is too long");

    for (const char *end; !vmm->has_failed && (end = memchr(qmp->incoming.data, '\n', qmp->incoming.size));) {
        size_t size = (size_t)(end - qmp->incoming.data);

        take_line(vmm, qmp->incoming.data, size);
        buffer_consume(&qmp->incoming, size + 1);
    }

    if (vmm->has_failed || vmm->is_idle != was_idle)
        vmm->on_change(vmm->userdata);
}

static void qemu_open(Vmm *vmm, const MachineSettings *machine) {
    int channel_fd = vmm_connect(vmm, ROOT_FIND_CHANNEL, NULL);
    Error error;
    Qmp *qmp = vmm->state = new0(Qmp);

    qmp->incoming = BUFFER(REPLY_SIZE_MAX);
    qmp->may_be_paused = !machine;
    qmp->fd = vmm_connect(vmm, ROOT_FIND_CONTROL, &error);
    if (qmp->fd < 0)
        fail(vmm, error.message);
    else
        watch_fd(&qmp->watch, vmm->event, qmp->fd, on_readable, vmm);

    if (channel_fd >= 0)
        vmm->on_channel(channel_fd, vmm->userdata);
}

/* The drives of one group share their limits. */
static void limit_drive(Vmm *vmm, const char *drive) {
    execute(vmm, "block_set_io_throttle",
            JSON_OBJECT({"id", json_text(drive)}, {"group", json_text("drives")},
                        {"bps", json_count(vmm->disk_limits.bytes)}, {"bps_rd", json_count(0)},
                        {"bps_wr", json_count(0)}, {"iops", json_count(vmm->disk_limits.operations)},
                        {"iops_rd", json_count(0)}, {"iops_wr", json_count(0)}),
            -1);
}

static void attach_drive(Vmm *vmm, const char *drive, int fd, bool read_only) {
    int set = read_only ? 1 : 2;
    _cleanup_free_ char *node = xasprintf("%s-file", drive), *path = xasprintf("/dev/fdset/%d", set);
    struct stat status = {0};

    fstat(fd, &status);
    execute(vmm, "add-fd", json_build("{si}", "fdset-id", set), fd);
    execute(vmm, "blockdev-add",
            json_build("{ss ss ss ss ss sb}", "driver", "file", "node-name", node, "filename", path, "locking", "on",
                       "discard", "unmap", "read-only", read_only),
            -1);

    /* "size" is what keeps the guest, which still sees the placeholder's, from growing the file. */
    execute(vmm, "blockdev-reopen",
            json_build("{s[{ss ss ss ss so sb}]}", "options", "driver", "raw", "node-name", drive, "file", node,
                       "discard", "unmap", "size", json_count((uint64_t)status.st_size), "read-only", read_only),
            -1);
    limit_drive(vmm, drive);
}

static void qemu_attach(Vmm *vmm, Fds *drives) {
    attach_drive(vmm, DRIVE_IMAGE, TAKE_FD(drives->items[0]), true);
    attach_drive(vmm, DRIVE_DISK, TAKE_FD(drives->items[1]), false);
}

static void qemu_close(Vmm *vmm) {
    Qmp *qmp = vmm->state;

    fail(vmm, "closed");
    vector_done(&qmp->queue);
    buffer_done(&qmp->incoming);
    closep(&qmp->fd);
    free(TAKE_PTR(vmm->state));
}

static void qemu_tick(Vmm *vmm) {
    Qmp *qmp = vmm->state;

    if (!vmm->is_idle)
        return;

    vmm->lacks_room = TAKE_VALUE(qmp->has_paused, false);
    if (TAKE_VALUE(qmp->may_be_paused, false) || vmm->lacks_room)
        execute(vmm, "cont", json_object(), -1);
}

const VmmDriver qemu_driver = {
    .open = qemu_open,
    .attach = qemu_attach,
    .close = qemu_close,
    .tick = qemu_tick,
};
