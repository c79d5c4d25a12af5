#include "node-agent/agent/requests.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/machine/boot.h"
#include "node-agent/agent/sandbox/disk.h"

#define PROBE_TIMEOUT_USEC (15 * USEC_PER_SEC)
#define PROBE_POLL_USEC (20 * USEC_PER_MSEC)

typedef struct ReadJob {
    NodeRequests *requests;
    char *path;
    NodeReply reply;
    Error error;
} ReadJob;

/* It starts at the next data at or after the offset, so that a disk's holes cost nothing. A missing file is empty. */
static int read_next_data(const char *path, NodeReply *reply) {
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    off_t start;
    ssize_t n;

    if (fd < 0 && errno == ENOENT)
        return 0;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    reply->size = (uint64_t)status.st_size;

    start = lseek(fd, (off_t)reply->offset, SEEK_DATA);
    if (start < 0 && errno == ENXIO) {
        reply->offset = reply->size;
        return 0;
    }
    if (start < 0)
        return -errno;

    reply->data.data = xcalloc(1, ANSWER_DATA_MAX);
    n = pread(fd, reply->data.data, ANSWER_DATA_MAX, start);
    if (n < 0)
        return -errno;

    reply->offset = (uint64_t)start;
    reply->data.len = (size_t)n;
    return 0;
}

static void run_read_job(void *job) {
    ReadJob *read_job = job;
    int r = read_next_data(read_job->path, &read_job->reply);

    if (r < 0)
        error_format(&read_job->error, r, false, "cannot read %s: %m", read_job->path);
}

static void finish_read_job(void *job) {
    _cleanup_free_ ReadJob *read_job = job;

    read_job->reply.error = read_job->error.message;
    read_job->requests->send_reply(&read_job->reply, read_job->requests->userdata);
    free(read_job->reply.data.data);
    free(read_job->path);
}

static int start_read_job(NodeRequests *requests, const NodeRequest *request, const NodeReply *reply, Error *error) {
    const Sandbox *sandbox = map_get(&requests->reconciler->sandboxes, request->sandbox);
    ReadJob read_job = {.requests = requests, .reply = *reply};

    if (!sandbox || sandbox_report(sandbox).state != SANDBOX_REPORT__STATE__FROZEN)
        return error_set(error, -EBUSY, "the sandbox is not frozen");

    read_job.path =
        request->kind == NODE_REQUEST__KIND__READ_DISK ? disk_path(request->sandbox) : console_path(request->sandbox);
    read_job.reply.offset = MIN(request->offset, INT64_MAX);
    worker_submit(requests->worker, run_read_job, finish_read_job, xmemdup(&read_job, sizeof(read_job)));
    return 0;
}

static void check_probe(void *userdata) {
    NodeRequests *requests = userdata;
    NodeReply reply = NODE_REPLY__INIT;
    const char *output = vm_console(requests->probe);

    if (vm_state(requests->probe) != VM_DEAD && now_monotonic() < requests->probe_deadline_usec)
        return;

    reply.id = requests->probe_request_id;
    reply.data = (ProtobufCBinaryData){.len = strlen(output), .data = (uint8_t *)output};
    reply.error = isempty(output) ? (char *)vm_failure(requests->probe) : "";
    reply.was_killed_by_filter = vm_was_killed_by_seccomp(requests->probe);
    requests->send_reply(&reply, requests->userdata);

    watch_stop(&requests->probe_watch);
    vm_discard(TAKE_PTR(requests->probe));
}

static int start_probe(NodeRequests *requests, const NodeRequest *request, Error *error) {
    Host *host = &requests->reconciler->host;
    const VmRequest probe = {
        .kernel = INITRAMFS_PATH, /* any file will do, since nothing is booted */
        .initramfs = INITRAMFS_PATH,
        .machine = boot_trial_settings(),
        .emulated = host->accelerator != NODE_REPORT__ACCELERATOR__KVM,
        .boot_timeout_usec = PROBE_TIMEOUT_USEC,
        .is_probe = true,
    };

    if (requests->probe)
        return error_set(error, -EBUSY, "another probe is running");

    requests->probe = vm_start(&host->vms, &probe);
    requests->probe_request_id = request->id;
    requests->probe_deadline_usec = now_monotonic() + PROBE_TIMEOUT_USEC;
    watch_every(&requests->probe_watch, requests->event, PROBE_POLL_USEC, check_probe, requests);
    return 0;
}

static int read_decoys(NodeRequests *requests, NodeReply *reply, Error *error) {
    if (!requests->decoys.expiry.source)
        return error_set(error, -ENOENT, "its decoys are gone");

    reply->decoys = &requests->decoys.report;
    return 1;
}

static int start_decoys(NodeRequests *requests, NodeReply *reply, Error *error) {
    int r;

    r = decoys_start(&requests->decoys, requests->event, error);
    if (r < 0)
        return r;

    return read_decoys(requests, reply, error);
}

static int read_use(NodeRequests *requests, const NodeRequest *request, NodeReply *reply, Error *error) {
    const Sandbox *sandbox = map_get(&requests->reconciler->sandboxes, request->sandbox);
    int r;

    if (!sandbox)
        return error_set(error, -ENOENT, "it does not have the sandbox yet");

    host_use__init(&requests->use);
    r = vm_read_use(sandbox->holder, &requests->use, error);
    if (r < 0)
        return r;

    requests->use.disk_bytes = disk_taken_bytes(request->sandbox);
    reply->use = &requests->use;
    return 1;
}

/* 1 if the reply is ready, and 0 if it is sent later. */
static int take_request(NodeRequests *requests, const NodeRequest *request, NodeReply *reply, Error *error) {
    switch (request->kind) {
    case NODE_REQUEST__KIND__READ_DISK:
    case NODE_REQUEST__KIND__READ_CONSOLE:
        return start_read_job(requests, request, reply, error);
    case NODE_REQUEST__KIND__READ_USE:
        return read_use(requests, request, reply, error);
    case NODE_REQUEST__KIND__PROBE_JAIL:
        return start_probe(requests, request, error);
    case NODE_REQUEST__KIND__START_DECOYS:
        return start_decoys(requests, reply, error);
    case NODE_REQUEST__KIND__READ_DECOYS:
        return read_decoys(requests, reply, error);
    case NODE_REQUEST__KIND__STOP_DECOYS:
        decoys_stop(&requests->decoys);
        return 1;
    default:
        return error_set(error, -EOPNOTSUPP, "its agent does not know this request; upgrade it");
    }
}

void node_requests_take(NodeRequests *requests, const NodeRequest *request) {
    NodeReply reply = NODE_REPLY__INIT;
    Error error;
    int r;

    reply.id = request->id;
    r = take_request(requests, request, &reply, &error);
    if (r < 0)
        reply.error = error.message;
    if (r != 0)
        requests->send_reply(&reply, requests->userdata);
}
