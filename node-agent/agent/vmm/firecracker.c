/* Firecracker, through its HTTP API. Each request has a connection of its own, because it serves only a few at once.
 * The guest is reached through its vsock multiplexer, which hangs up until the guest listens. */
#include "node-agent/agent/vmm/firecracker.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/http-client.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/machine/boot.h"
#include "lib/machine/guest-network.h"
#include "node-agent/agent/vmm/driver.h"
#include "node-agent/protocol/jail.h"

#define CALL_TIMEOUT_USEC (20 * USEC_PER_SEC)
#define GUEST_CID 3
#define CPUID_VMX_BIT 5
#define CPUID_SVM_BIT 2

typedef struct Firecracker Firecracker;

typedef struct Call {
    Firecracker *owner;
    const char *method;
    char *url, *body;

    int fd;
    int result;
    json_t *reply;
    Error error;
} Call;

struct Firecracker {
    Vmm *vmm;     /* NULL once closed, while a worker still has a call */
    Vector queue; /* of calls */
    bool is_calling, is_new;

    Watch timer;
    unsigned tries;
    int channel_fd; /* while its handshake is under way */
    Watch handshake;
    bool has_channel;
};

int firecracker_check_version(const char *description, Error *error) {
    char *end;
    unsigned long major = strtoul(description + strcspn(description, "0123456789"), &end, 10);

    if (major > 1 || (major == 1 && *end == '.' && strtoul(end + 1, NULL, 10) >= FIRECRACKER_MINOR_VERSION_MIN))
        return 0;
    return error_set(error, -ENOTSUP, "Refit needs Firecracker 1.%d or later, and this one says \"%s\"",
                     FIRECRACKER_MINOR_VERSION_MIN, description);
}

static void call_free(Call *call) {
    json_decref(call->reply);
    free(call->url);
    free(call->body);
    free(call);
}

static void firecracker_free(Firecracker *firecracker) {
    VECTOR_FOREACH(Call, call, &firecracker->queue)
        call_free(call);
    vector_done(&firecracker->queue);
    free(firecracker);
}

/* Takes `body`, which may be NULL. */
static void queue_call(Firecracker *firecracker, const char *method, const char *path, json_t *body) {
    Call call = {
        .owner = firecracker,
        .method = method,
        .url = xasprintf("http://localhost%s", path),
        .body = body ? json_format(body, false) : NULL,
    };

    json_decref(body);
    vector_push(&firecracker->queue, xmemdup(&call, sizeof(call)));
    firecracker->vmm->is_idle = false;
    firecracker->tries = 0;
    watch_arm(&firecracker->timer, 0);
}

static void try_later(Firecracker *firecracker) {
    watch_arm(&firecracker->timer, MIN(2 + firecracker->tries / 20, 500) * USEC_PER_MSEC);
    firecracker->tries++;
}

static void run_call(void *job) {
    _cleanup_(http_reply_done) HttpReply reply = {0};
    Call *call = job;
    _cleanup_free_ char *socket_path = vmm_socket_path(call->fd);

    call->result = http_call(
        &(HttpCall){
            .method = call->method,
            .url = call->url,
            .json_body = call->body,
            .unix_socket = socket_path,
            .timeout_usec = CALL_TIMEOUT_USEC,
        },
        &reply, &call->error);
    closep(&call->fd);
    if (call->result < 0)
        return;

    json_parse("", reply.body.data, reply.body.size, &call->reply, NULL);
    if (reply.status / 100 != 2)
        call->result = error_set(&call->error, -EIO, "Firecracker refused %s %s with status %ld: %s", call->method,
                                 strrchr(call->url, '/'), reply.status, json_text_at(call->reply, "fault_message"));
}

static void finish_call(void *job) {
    Call *call = job;
    Firecracker *firecracker = call->owner;
    Vmm *vmm = firecracker->vmm;

    if (!vmm) {
        firecracker_free(firecracker);
        return;
    }

    /* Firecracker's socket may exist before it listens, so the first call is repeated. */
    firecracker->is_calling = false;
    if (call->result == -ENOTCONN && isempty(vmm->version)) {
        try_later(firecracker);
        return;
    }

    if (json_at(call->reply, "firecracker_version")) {
        snprintf(vmm->version, sizeof(vmm->version), "Firecracker %s",
                 json_text_at(call->reply, "firecracker_version"));
        text_disarm(vmm->version);

        /* One that was adopted runs already, whatever its version. */
        if (firecracker->is_new)
            call->result = firecracker_check_version(vmm->version, &call->error);
    }

    vector_remove_at(&firecracker->queue, 0);
    vmm->is_idle = firecracker->queue.count == 0;
    if (call->result < 0)
        vmm_fail(vmm, call->error.message);

    call_free(call);
    watch_arm(&firecracker->timer, 0);
    vmm->on_change(vmm->userdata);
}

/* Reads only Firecracker's reply line, because the bytes that follow it are the guest's. */
static void on_handshake(void *userdata) {
    Firecracker *firecracker = userdata;
    _cleanup_close_ int fd = TAKE_FD(firecracker->channel_fd);
    char line[32] = "";
    ssize_t n = recv(fd, line, sizeof(line) - 1, MSG_PEEK);
    const char *end = strchr(line, '\n');

    watch_stop(&firecracker->handshake);
    firecracker->has_channel = n > 0 && end && startswith(line, "OK ") && read(fd, line, (size_t)(end + 1 - line)) > 0;
    if (firecracker->has_channel)
        firecracker->vmm->on_channel(TAKE_FD(fd), firecracker->vmm->userdata);
    else
        try_later(firecracker);
}

static void begin_handshake(Firecracker *firecracker) {
    _cleanup_close_ int fd = vmm_connect(firecracker->vmm, ROOT_FIND_CHANNEL, NULL);

    if (fd < 0 || dprintf(fd, "CONNECT %d\n", CHANNEL_VSOCK_PORT) < 0) {
        try_later(firecracker);
        return;
    }

    firecracker->channel_fd = TAKE_FD(fd);
    watch_fd(&firecracker->handshake, firecracker->vmm->event, firecracker->channel_fd, on_handshake, firecracker);
}

/* Firecracker's socket appears a moment after it starts. The VM's boot deadline bounds the retries. */
static void advance(void *userdata) {
    Firecracker *firecracker = userdata;
    Call *call = firecracker->queue.count > 0 ? firecracker->queue.items[0] : NULL;

    if (firecracker->is_calling || firecracker->vmm->has_failed)
        return;

    if (call && (call->fd = vmm_find_socket(firecracker->vmm, ROOT_FIND_CONTROL, NULL)) < 0)
        try_later(firecracker);
    else if (call) {
        firecracker->is_calling = true;
        worker_submit(firecracker->vmm->worker, run_call, finish_call, call);
    } else if (!firecracker->has_channel && firecracker->channel_fd < 0)
        begin_handshake(firecracker);
}

static json_t *describe_bucket(uint64_t per_second) {
    return JSON_OBJECT({"size", json_count(per_second)}, {"refill_time", json_count(USEC_PER_SEC / USEC_PER_MSEC)});
}

/* Firecracker's default cache type ignores the guest's flushes, so "Writeback" is asked for. */
static json_t *describe_placeholder(const Vmm *vmm, const char *drive, bool read_only) {
    const DiskLimits *limits = &vmm->disk_limits;

    return json_build("{ss ss sb sb ss s{so so}}", "drive_id", drive, "path_on_host", JAIL_PLACEHOLDER,
                      "is_root_device", false, "is_read_only", read_only, "cache_type", "Writeback", "rate_limiter",
                      "bandwidth", describe_bucket(limits->bytes), "ops", describe_bucket(limits->operations));
}

static json_t *clear_cpuid_bit(const char *leaf, unsigned ecx_bit) {
    char bitmap[] = "0bxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx";

    bitmap[strlen(bitmap) - 1 - ecx_bit] = '0';
    return json_build("{ss ss si s[{ss ss}]}", "leaf", leaf, "subleaf", "0x0", "flags", 0, "modifiers", "register",
                      "ecx", "bitmap", bitmap);
}

/* KVM gives nested virtualisation only to a guest whose CPUID offers it. */
static json_t *describe_cpu(void) {
    return json_build("{s[oo]}", "cpuid_modifiers", clear_cpuid_bit("0x1", CPUID_VMX_BIT),
                      clear_cpuid_bit("0x80000001", CPUID_SVM_BIT));
}

static void firecracker_open(Vmm *vmm, const MachineSettings *machine) {
    Firecracker *firecracker = vmm->state = xmemdup(&(Firecracker){.vmm = vmm, .channel_fd = -1}, sizeof(Firecracker));

    watch_timer(&firecracker->timer, vmm->event, advance, firecracker);
    queue_call(firecracker, "GET", "/version", NULL);
    if (!machine)
        return;

    firecracker->is_new = true;
    queue_call(
        firecracker, "PUT", "/machine-config",
        JSON_OBJECT({"vcpu_count", json_count(machine->cpus)}, {"mem_size_mib", json_count(machine->memory_mib)}));
    queue_call(firecracker, "PUT", "/cpu-config", describe_cpu());
    queue_call(firecracker, "PUT", "/boot-source",
               json_build("{ss ss ss}", "kernel_image_path", JAIL_KERNEL, "initrd_path", JAIL_INITRAMFS, "boot_args",
                          BOOT_COMMAND_LINE " reboot=k"));
    queue_call(firecracker, "PUT", "/drives/" DRIVE_IMAGE, describe_placeholder(vmm, DRIVE_IMAGE, true));
    queue_call(firecracker, "PUT", "/drives/" DRIVE_DISK, describe_placeholder(vmm, DRIVE_DISK, false));
    queue_call(firecracker, "PUT", "/network-interfaces/eth0",
               json_build("{ss ss ss}", "iface_id", "eth0", "host_dev_name", TAP_NAME, "guest_mac", GUEST_MAC));
    queue_call(firecracker, "PUT", "/vsock", json_build("{si ss}", "guest_cid", GUEST_CID, "uds_path", JAIL_CHANNEL));
    queue_call(firecracker, "PUT", "/entropy", json_object());
    queue_call(firecracker, "PUT", "/balloon",
               JSON_OBJECT({"amount_mib", json_count(0)}, {"deflate_on_oom", json_false()},
                           {"free_page_reporting", json_true()}));
    queue_call(firecracker, "PUT", "/actions", json_build("{ss}", "action_type", "InstanceStart"));
}

static void firecracker_attach(Vmm *vmm, Fds *drives) {
    Error error;

    if (root_call(vmm->root_fd, &(RootRequest){.verb = ROOT_GIVE_DRIVES, .vm = vmm->id}, drives, NULL, NULL, &error) <
        0)
        vmm_fail(vmm, error.message);
    fds_done(drives);

    queue_call(vmm->state, "PATCH", "/drives/" DRIVE_IMAGE,
               json_build("{ss ss}", "drive_id", DRIVE_IMAGE, "path_on_host", "/" DRIVE_IMAGE));
    queue_call(vmm->state, "PATCH", "/drives/" DRIVE_DISK,
               json_build("{ss ss}", "drive_id", DRIVE_DISK, "path_on_host", "/" DRIVE_DISK));
}

static void firecracker_close(Vmm *vmm) {
    Firecracker *firecracker = TAKE_PTR(vmm->state);

    watch_stop(&firecracker->timer);
    watch_stop(&firecracker->handshake);
    closep(&firecracker->channel_fd);

    firecracker->vmm = NULL;
    if (!firecracker->is_calling)
        firecracker_free(firecracker);
}

const VmmDriver firecracker_driver = {
    .open = firecracker_open, .attach = firecracker_attach, .close = firecracker_close};
