#include "node-agent/vmm/vm.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log.h"
#include "common/text.h"
#include "node-agent/monitor/request.h"
#include "node-agent/vmm/guest-link.h"
#include "node-agent/vmm/qmp.h"
#include "proto/boot.h"

#define CONSOLE_TAIL_SIZE (8 * KIB)
#define CONSOLE_LINES 3
#define CONSOLE_READS_PER_TICK 4096

struct Vm {
    Vms *vms;
    Id id;
    uint64_t memory_mib;
    usec_t boot_deadline_usec; /* 0 for an adopted VM */
    usec_t boot_timeout_usec;

    int process_fd, console_fd;
    Watch process_watch, console_watch;
    Buffer console;
    unsigned console_reads;
    Qmp qmp;
    GuestLink guest;

    bool claimed, discarded, attaching, attached, killed, dead;
    char failure[512];
};

static void changed(Vm *vm) {
    vm->vms->on_change(vm->vms->userdata);
}

static int call_monitor(Vm *vm, MonitorVerb verb, Fds *ret_handles, Error *error) {
    return monitor_call(vm->vms->monitor_fd, &(MonitorRequest){.verb = verb, .vm = vm->id}, NULL, NULL, ret_handles,
                        error);
}

/* The first reason is kept: later ones are its consequences. */
static void fail(Vm *vm, const char *reason) {
    const char *panic = vm->console.data ? strstr(vm->console.data, "Kernel panic") : NULL;
    _cleanup_free_ char *lines =
        panic ? xstrndup(panic, strcspn(panic, "\r\n")) : buffer_last_lines(&vm->console, CONSOLE_LINES);

    if (!isempty(vm->failure))
        return;

    snprintf(vm->failure, sizeof(vm->failure), "%s%s%s", reason, isempty(lines) ? "" : "; its console says: ", lines);
    text_disarm(vm->failure);
    changed(vm);
}

static bool read_console(Vm *vm) {
    char chunk[4 * KIB];
    ssize_t n = read(vm->console_fd, chunk, sizeof(chunk));

    for (ssize_t i = 0; i < n; i++)
        chunk[i] = chunk[i] ?: ' ';
    if (n > 0)
        buffer_append_tail(&vm->console, chunk, (size_t)n);
    return n > 0;
}

static void on_console(void *userdata) {
    Vm *vm = userdata;

    /* Only before any tenant's code runs is the console believed. */
    if (read_console(vm) && vm->boot_deadline_usec > 0 && !vm->guest.answered &&
        boot_output_shows_broken_kvm(vm->console.data)) {
        buffer_done(&vm->console);
        fail(vm, "KVM could not run the guest");
    }

    /* A guest that floods its console waits for the next tick. */
    if (++vm->console_reads > CONSOLE_READS_PER_TICK)
        watch_stop(&vm->console_watch);
}

static void disconnect(Vm *vm) {
    watch_stop(&vm->process_watch);
    watch_stop(&vm->console_watch);
    closep(&vm->process_fd);
    closep(&vm->console_fd);
    qmp_close(&vm->qmp);
    guest_link_close(&vm->guest);
}

static void vm_free(Vm *vm) {
    Error error;

    if (call_monitor(vm, MONITOR_FORGET_VM, NULL, &error) < 0)
        log_warning("cannot tidy up after VM %s: %s", vm->id.hex, error.message);

    map_remove(&vm->vms->all, vm->id.hex);
    disconnect(vm);
    buffer_done(&vm->console);
    free(vm);
}

static void on_exit_seen(void *userdata) {
    Vm *vm = userdata;

    while (read_console(vm))
        continue;

    vm->dead = true;
    fail(vm, "the VM ended");
    changed(vm);
    disconnect(vm);
    if (vm->discarded)
        vm_free(vm);
}

static void on_control_change(void *userdata) {
    Vm *vm = userdata;

    if (vm->attaching && vm->qmp.failed) {
        _cleanup_free_ char *reason = xasprintf("the VMM did not take the drives: %s", vm->qmp.error.message);

        fail(vm, reason);
    }
    if (vm->attaching && qmp_is_idle(&vm->qmp)) {
        vm->attaching = false;
        vm->attached = true;
    }
    changed(vm);
}

static void on_guest_change(void *userdata) {
    Vm *vm = userdata;

    if (vm->guest.phase == GUEST_STATUS__PHASE__FAILED)
        fail(vm, isempty(vm->guest.error) ? "the guest gave up" : vm->guest.error);
    changed(vm);
}

static void on_task_reply(const TaskReply *reply, void *userdata) {
    Vm *vm = userdata;

    vm->vms->on_task_reply(vm, reply, vm->vms->userdata);
}

static Vm *vm_new(Vms *vms, Id id) {
    Vm *vm = new0(Vm);

    *vm = (Vm){
        .vms = vms,
        .id = id,
        .process_fd = -1,
        .console_fd = -1,
        .console = BUFFER(CONSOLE_TAIL_SIZE),
        .qmp.fd = -1,
        .guest = {.fd = -1, .on_change = on_guest_change, .on_task_reply = on_task_reply, .userdata = vm},
    };
    map_put(&vms->all, vm->id.hex, vm);
    return vm;
}

static int take_handle(Fds *handles, size_t index) {
    return index < handles->count ? TAKE_FD(handles->items[index]) : -1;
}

static void connect_handles(Vm *vm, Fds *handles) {
    sd_event *event = vm->vms->event;

    vm->process_fd = take_handle(handles, HANDLE_PROCESS);
    vm->console_fd = take_handle(handles, HANDLE_CONSOLE);
    watch_fd(&vm->process_watch, event, vm->process_fd, on_exit_seen, vm);
    watch_fd(&vm->console_watch, event, vm->console_fd, on_console, vm);
    qmp_open(&vm->qmp, event, take_handle(handles, HANDLE_CONTROL), on_control_change, vm);
    guest_link_open(&vm->guest, event, take_handle(handles, HANDLE_CHANNEL));
}

Vm *vm_start(Vms *vms, const VmRequest *request) {
    _cleanup_(fds_done)
        Fds files = {{open(request->vmlinux, O_RDONLY | O_CLOEXEC), open(request->initramfs, O_RDONLY | O_CLOEXEC)}, 2};
    _cleanup_(fds_done) Fds handles = {0};
    Vm *vm = vm_new(vms, id_random());
    MonitorRequest start = {MONITOR_START_VM, request->emulated, request->cpus, request->memory_mib, vm->id};
    Error error;
    int r;

    vm->claimed = true;
    vm->memory_mib = request->memory_mib;
    vm->boot_timeout_usec = request->boot_timeout_usec;
    vm->boot_deadline_usec = now_monotonic() + request->boot_timeout_usec;

    if (files.items[0] < 0 || files.items[1] < 0)
        r = error_set(&error, -errno, "cannot open the kernel or the initramfs: %m");
    else
        r = monitor_call(vms->monitor_fd, &start, &files, NULL, &handles, &error);

    vm->dead = r < 0;
    if (r < 0)
        fail(vm, error.message);
    else
        connect_handles(vm, &handles);
    return vm;
}

int vms_adopt(Vms *vms, Error *error) {
    MonitorRequest next = {.verb = MONITOR_NEXT_VM, .vm = {"0000000000000000"}};
    int r;

    while ((r = monitor_call(vms->monitor_fd, &next, NULL, &next.vm, NULL, error)) >= 0) {
        _cleanup_(fds_done) Fds handles = {0};
        Vm *vm = vm_new(vms, next.vm);

        r = call_monitor(vm, MONITOR_OPEN_VM, &handles, error);
        if (r < 0 && r != -ESRCH)
            return error_prefix(error, r, "cannot tell whether VM %s still runs", vm->id.hex);

        vm->attached = true;
        vm->dead = r < 0;
        if (vm->dead)
            fail(vm, "the VM ended while the agent was away");
        else
            connect_handles(vm, &handles);
    }
    return r == -ENOENT ? 0 : r;
}

Vm *vms_claim(Vms *vms, const char *id, uint64_t memory_mib) {
    Vm *vm = map_get(&vms->all, id);

    if (vm) {
        vm->claimed = true;
        vm->memory_mib = memory_mib;
    }
    return vm;
}

void vms_discard_unclaimed(Vms *vms) {
    _cleanup_vector_ Vector all = map_values(&vms->all);

    VECTOR_FOREACH(Vm, vm, &all)
        if (!vm->claimed)
            vm_discard(vm);
}

void vms_tick(Vms *vms) {
    MAP_FOREACH(Vm, vm, &vms->all) {
        if (vm->dead)
            continue;

        vm->console_reads = 0;
        if (!vm->console_watch.source)
            watch_fd(&vm->console_watch, vms->event, vm->console_fd, on_console, vm);
        guest_link_tick(&vm->guest);

        if (vm_state(vm) == VM_BOOTING && vm->boot_deadline_usec > 0 && now_monotonic() > vm->boot_deadline_usec) {
            _cleanup_free_ char *reason =
                xasprintf("the VM did not boot in %s", FORMAT_DURATION(vm->boot_timeout_usec));

            fail(vm, reason);
        }
    }
}

uint64_t vms_memory_mib(const Vms *vms) {
    uint64_t total = 0;

    MAP_FOREACH(const Vm, vm, &vms->all)
        total += vm->dead ? 0 : vm->memory_mib;
    return total;
}

size_t vms_booting(const Vms *vms) {
    size_t count = 0;

    MAP_FOREACH(const Vm, vm, &vms->all)
        count += vm_state(vm) == VM_BOOTING && vm->boot_deadline_usec > 0;
    return count;
}

static void attach_drive(Vm *vm, const char *drive, const char *path, bool read_only) {
    _cleanup_close_ int fd = open(path, (read_only ? O_RDONLY : O_RDWR) | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0) {
        _cleanup_free_ char *reason = xasprintf("cannot open its %s: %m", drive);

        fail(vm, reason);
        return;
    }
    qmp_attach_drive(&vm->qmp, drive, TAKE_FD(fd), (uint64_t)status.st_size, read_only);
}

void vm_attach(Vm *vm, const char *image_path, const char *disk_path) {
    vm->attaching = true;
    attach_drive(vm, DRIVE_IMAGE, image_path, true);
    attach_drive(vm, DRIVE_DISK, disk_path, false);
    if (vm->qmp.failed)
        on_control_change(vm);
}

void vm_order(Vm *vm, GuestOrder__Goal goal, const char *hostname) {
    if (!vm->dead && vm->attached)
        guest_link_order(&vm->guest, goal, hostname);
}

void vm_send_task(Vm *vm, const TaskRequest *request) {
    if (!vm->dead)
        guest_link_send_task(&vm->guest, request);
}

void vm_kill(Vm *vm) {
    Error error;

    if (vm->dead || vm->killed)
        return;

    vm->killed = call_monitor(vm, MONITOR_KILL_VM, NULL, &error) >= 0;
    if (!vm->killed)
        log_warning("VM %s: %s", vm->id.hex, error.message);
}

void vm_discard(Vm *vm) {
    if (!vm)
        return;

    vm->discarded = true;
    if (vm->dead)
        vm_free(vm);
    else
        vm_kill(vm);
}

VmState vm_state(const Vm *vm) {
    if (!vm)
        return VM_ABSENT;
    if (vm->dead)
        return VM_DEAD;
    if (!isempty(vm->failure))
        return VM_BROKEN;
    if (!vm->attaching && !vm->attached)
        return vm->guest.answered && qmp_is_idle(&vm->qmp) ? VM_WAITING : VM_BOOTING;
    if (!vm->guest.answered)
        return VM_BOOTING;

    switch (vm->guest.phase) {
    case GUEST_STATUS__PHASE__WAITING:
        return VM_MOUNTING;
    case GUEST_STATUS__PHASE__DRAINED:
        return VM_DRAINED;
    case GUEST_STATUS__PHASE__STOPPED:
        return VM_STOPPED;
    default:
        return VM_RUNNING;
    }
}

const char *vm_id(const Vm *vm) {
    return vm ? vm->id.hex : "";
}

const char *vm_vmm_version(const Vm *vm) {
    return vm ? vm->qmp.version : "";
}

const char *vm_failure(const Vm *vm) {
    return vm ? vm->failure : "the VM is gone";
}
