#include "node-agent/vmm/qmp.h"

#include <stdio.h>
#include <unistd.h>

#include "common/fd-passing.h"
#include "common/json.h"
#include "common/text.h"

#define REPLY_SIZE_MAX (16 * KIB)

typedef struct QmpCommand {
    char *line;
    Fds fds;
} QmpCommand;

static void drop_first(Qmp *qmp) {
    QmpCommand *command = qmp->queue.items[0];

    vector_remove_at(&qmp->queue, 0);
    fds_done(&command->fds);
    free(command->line);
    free(command);
}

static void fail(Qmp *qmp, const char *reason) {
    error_format(&qmp->error, -EIO, false, "%s", reason);
    qmp->failed = true;
    watch_stop(&qmp->watch);
    while (qmp->queue.count > 0)
        drop_first(qmp);
}

/* One at a time, because QEMU keeps only the last descriptor that it received. */
static void send_first(Qmp *qmp) {
    QmpCommand *command = qmp->queue.items[0];
    int r = send_with_fds(qmp->fd, command->line, strlen(command->line), &command->fds);

    fds_done(&command->fds);
    if (r < 0)
        fail(qmp, "the VMM takes no commands");
}

/* Takes `arguments` and `fd`. */
static void execute(Qmp *qmp, const char *name, json_t *arguments, int fd) {
    _cleanup_json_ json_t *json = json_build("{ss so}", "execute", name, "arguments", arguments);
    QmpCommand *command = new0(QmpCommand);

    *command = (QmpCommand){json_format(json, false), {{fd}, fd >= 0}};
    vector_push(&qmp->queue, command);

    if (qmp->failed)
        drop_first(qmp);
    else if (qmp->queue.count == 1)
        send_first(qmp);
}

static void take_line(Qmp *qmp, const char *line, size_t size) {
    _cleanup_json_ json_t *reply = NULL;

    if (json_parse("", line, size, &reply, NULL) < 0)
        fail(qmp, "the VMM answered with something other than JSON");
    else if (json_at(reply, "error"))
        fail(qmp, json_text_at(reply, "error.desc"));
    else if (json_at(reply, "QMP") && isempty(qmp->version)) {
        const json_t *version = json_at(reply, "QMP.version");

        snprintf(qmp->version, sizeof(qmp->version), "QEMU %" PRIu64 ".%" PRIu64 ".%" PRIu64 " (%s)",
                 json_count_at(version, "qemu.major"), json_count_at(version, "qemu.minor"),
                 json_count_at(version, "qemu.micro"), json_text_at(version, "package"));
        text_disarm(qmp->version);
        execute(qmp, "qmp_capabilities", json_object(), -1);
    } else if (json_at(reply, "return") && qmp->queue.count > 0) {
        drop_first(qmp);
        if (qmp->queue.count > 0)
            send_first(qmp);
    }
}

static void on_readable(void *userdata) {
    Qmp *qmp = userdata;
    bool was_idle = qmp_is_idle(qmp);
    char chunk[4 * KIB];
    ssize_t n = read(qmp->fd, chunk, sizeof(chunk));

    if (n < 0 && errno == EAGAIN)
        return;
    if (n <= 0)
        fail(qmp, "the VMM closed its control socket");
    else if (buffer_append(&qmp->incoming, chunk, (size_t)n) < 0)
        fail(qmp, "the VMM's answer is too long");

    for (const char *end; !qmp->failed && (end = memchr(qmp->incoming.data, '\n', qmp->incoming.size));) {
        size_t size = (size_t)(end - qmp->incoming.data);

        take_line(qmp, qmp->incoming.data, size);
        buffer_consume(&qmp->incoming, size + 1);
    }

    if (qmp->failed || qmp_is_idle(qmp) != was_idle)
        qmp->on_change(qmp->userdata);
}

void qmp_open(Qmp *qmp, sd_event *event, int fd, Callback on_change, void *userdata) {
    *qmp = (Qmp){.fd = fd, .incoming = BUFFER(REPLY_SIZE_MAX), .on_change = on_change, .userdata = userdata};
    if (fd < 0)
        fail(qmp, "the VMM has no control socket");
    else
        watch_fd(&qmp->watch, event, fd, on_readable, qmp);
}

void qmp_attach_drive(Qmp *qmp, const char *drive, int fd, uint64_t size, bool read_only) {
    int set = ++qmp->fd_sets;
    _cleanup_free_ char *node = xasprintf("%s-file", drive), *path = xasprintf("/dev/fdset/%d", set);

    execute(qmp, "add-fd", json_build("{si}", "fdset-id", set), fd);
    execute(qmp, "blockdev-add",
            json_build("{ss ss ss ss sb}", "driver", "file", "node-name", node, "filename", path, "locking", "on",
                       "read-only", read_only),
            -1);

    /* "size" is what keeps the guest, which still sees the placeholder's, from growing the file. */
    execute(qmp, "blockdev-reopen",
            json_build("{s[{ss ss ss so sb}]}", "options", "driver", "raw", "node-name", drive, "file", node, "size",
                       json_count(size), "read-only", read_only),
            -1);
}

bool qmp_is_idle(const Qmp *qmp) {
    return !qmp->failed && !isempty(qmp->version) && qmp->queue.count == 0;
}

void qmp_close(Qmp *qmp) {
    fail(qmp, "closed");
    vector_done(&qmp->queue);
    buffer_done(&qmp->incoming);
    closep(&qmp->fd);
}
