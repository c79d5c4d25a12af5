#include "node-agent/agent/requests.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/machine/boot.h"
#include "node-agent/agent/sandbox/disk.h"

#define PROBE_TIMEOUT_USEC (15 * USEC_PER_SEC)
#define PROBE_POLL_USEC (20 * USEC_PER_MSEC)

typedef struct Reading {
    Questions *questions;
    char *path;
    NodeReply answer;
    Error error;
} Reading;

/* From the next data at or after the offset, so that a disk's holes cost nothing. */
static void run_reading(void *job) {
    Reading *reading = job;
    NodeReply *answer = &reading->answer;
    _cleanup_close_ int fd = open(reading->path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    off_t start;
    ssize_t n;

    if (fd < 0 && errno == ENOENT)
        return;

    answer->data.data = xcalloc(1, ANSWER_DATA_MAX);
    start = fd < 0 ? -1 : lseek(fd, (off_t)answer->offset, SEEK_DATA);
    n = start >= 0 ? pread(fd, answer->data.data, ANSWER_DATA_MAX, start) : errno == ENXIO ? 0 : -1;
    if (n < 0 || fstat(fd, &status) < 0) {
        error_format(&reading->error, -errno, false, "cannot read %s: %m", reading->path);
        return;
    }

    answer->size = (uint64_t)status.st_size;
    answer->offset = start >= 0 ? (uint64_t)start : answer->size;
    answer->data.len = (size_t)n;
}

static void finish_reading(void *job) {
    _cleanup_free_ Reading *reading = job;

    reading->answer.error = reading->error.message;
    reading->questions->send_answer(&reading->answer, reading->questions->userdata);
    free(reading->answer.data.data);
    free(reading->path);
}

static int read_exhibit(Questions *questions, const NodeRequest *question, const NodeReply *answer, Error *error) {
    const Sandbox *sandbox = map_get(&questions->reconciler->sandboxes, question->sandbox);
    Reading reading = {questions, NULL, *answer};

    if (!sandbox || sandbox_report(sandbox).state != SANDBOX_REPORT__STATE__FROZEN)
        return error_set(error, -EBUSY, "the sandbox is not frozen");

    reading.path = (question->kind == NODE_REQUEST__KIND__READ_DISK ? disk_path : console_path)(question->sandbox);
    reading.answer.offset = MIN(question->offset, INT64_MAX);
    worker_submit(questions->worker, run_reading, finish_reading, xmemdup(&reading, sizeof(reading)));
    return 0;
}

static void check_probe(void *userdata) {
    Questions *questions = userdata;
    NodeReply answer = NODE_REPLY__INIT;
    const char *output = vm_console(questions->probe);

    if (vm_state(questions->probe) != VM_DEAD && now_monotonic() < questions->probe_deadline_usec)
        return;

    answer.id = questions->probe_question;
    answer.data = (ProtobufCBinaryData){strlen(output), (uint8_t *)output};
    answer.error = isempty(output) ? (char *)vm_failure(questions->probe) : "";
    answer.was_killed_by_filter = vm_was_killed_by_filter(questions->probe);
    questions->send_answer(&answer, questions->userdata);

    watch_stop(&questions->probe_watch);
    vm_discard(TAKE_PTR(questions->probe));
}

static int start_probe(Questions *questions, const NodeRequest *question, Error *error) {
    Host *host = &questions->reconciler->host;
    const VmRequest probe = {
        .vmlinux = INITRAMFS_PATH, /* any file will do, since nothing is booted */
        .initramfs = INITRAMFS_PATH,
        .machine = boot_trial_settings(),
        .emulated = host->accelerator != NODE_REPORT__ACCELERATOR__KVM,
        .boot_timeout_usec = PROBE_TIMEOUT_USEC,
        .is_probe = true,
    };

    if (questions->probe)
        return error_set(error, -EBUSY, "another probe is running");
    if (host->config->vmm != VMM_QEMU)
        return error_set(error, -EOPNOTSUPP, "Firecracker makes its own jail, and nothing can take its place there");

    questions->probe = vm_start(&host->vms, &probe);
    questions->probe_question = question->id;
    questions->probe_deadline_usec = now_monotonic() + PROBE_TIMEOUT_USEC;
    watch_every(&questions->probe_watch, questions->event, PROBE_POLL_USEC, check_probe, questions);
    return 0;
}

/* 1 if the answer is ready. */
static int take_question(Questions *questions, const NodeRequest *question, NodeReply *answer, Error *error) {
    switch (question->kind) {
    case NODE_REQUEST__KIND__READ_DISK:
    case NODE_REQUEST__KIND__READ_CONSOLE:
        return read_exhibit(questions, question, answer, error);
    case NODE_REQUEST__KIND__PROBE_JAIL:
        return start_probe(questions, question, error);
    case NODE_REQUEST__KIND__START_DECOYS:
        answer->decoys = &questions->decoys.report;
        return decoys_start(&questions->decoys, questions->event, error) ?: 1;
    case NODE_REQUEST__KIND__READ_DECOYS:
        answer->decoys = &questions->decoys.report;
        return questions->decoys.expiry.source ? 1 : error_set(error, -ENOENT, "its decoys are gone");
    case NODE_REQUEST__KIND__STOP_DECOYS:
        decoys_stop(&questions->decoys);
        return 1;
    default:
        return error_set(error, -EOPNOTSUPP, "its agent does not know this question; upgrade it");
    }
}

void questions_take(Questions *questions, const NodeRequest *question) {
    NodeReply answer = NODE_REPLY__INIT;
    Error error;
    int r;

    answer.id = question->id;
    r = take_question(questions, question, &answer, &error);
    if (r < 0) {
        answer.error = error.message;
        answer.decoys = NULL;
    }
    if (r != 0)
        questions->send_answer(&answer, questions->userdata);
}
