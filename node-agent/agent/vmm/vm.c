#include "node-agent/agent/vmm/vm.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/machine/boot.h"
#include "node-agent/agent/vmm/driver.h"
#include "node-agent/agent/vmm/gauge.h"
#include "node-agent/agent/vmm/guest-link.h"

#define CONSOLE_TAIL_SIZE (64 * KIB)
#define CONSOLE_LINES 3
#define CONSOLE_READS_PER_TICK 4096

/* A guest counts as busy for this long after a command, so that the gap before its next one does not look idle. */
#define BUSY_TICKS 10

/* Each change in the count is an event, and the guest is who counts. */
#define OOM_QUIET_TICKS 60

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
    const VmmDriver *driver; /* NULL while there is no process */
    Vmm vmm;
    Digest vmm_digest;
    GuestLink guest;
    Gauge gauge;
    Health health; /* as of the last tick, so that a guest cannot make it flap faster */
    bool is_idle;
    uint64_t oom_kills;
    unsigned busy_ticks, oom_quiet_ticks;

    bool claimed, discarded, attaching, attached, frozen, killed, dead, killed_by_seccomp, gave_up;
    char failure[512];
};

static void changed(Vm *vm) {
    vm->vms->on_change(vm->vms->userdata);
}

static int call_root(Vm *vm, RootVerb verb, Fds *ret_handles, Error *error) {
    return root_call(vm->vms->root_fd, &(RootRequest){.verb = verb, .vm = vm->id}, NULL, NULL, ret_handles, error);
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
        if (chunk[i] == '\0')
            chunk[i] = ' ';
    if (n > 0)
        buffer_append_tail(&vm->console, chunk, (size_t)n);
    return n > 0;
}

static void on_console(void *userdata) {
    Vm *vm = userdata;

    /* The console is believed only while the VM boots, because afterwards the workload can write to it. */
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
    if (vm->driver)
        TAKE_PTR(vm->driver)->close(&vm->vmm);
    guest_link_close(&vm->guest);
}

static void vm_free(Vm *vm) {
    Error error;
    int r = call_root(vm, ROOT_FORGET_VM, NULL, &error);

    /* After -EBUSY, sweep_one() finds the VM again and retries. */
    if (r < 0 && r != -EBUSY)
        log_warning("cannot tidy up after VM %s: %s", vm->id.hex, error.message);

    map_remove(&vm->vms->all, vm->id.hex);
    disconnect(vm);
    buffer_done(&vm->console);
    free(vm);
}

static void explain_end(Vm *vm, const char *ordinary_reason) {
    vm->killed_by_seccomp = call_root(vm, ROOT_EXPLAIN_END, NULL, NULL) > 0;
    fail(vm, vm->killed_by_seccomp ? "its VMM was killed for a forbidden system call" : ordinary_reason);
}

static void on_exit_seen(void *userdata) {
    Vm *vm = userdata;

    while (read_console(vm))
        continue;

    vm->dead = true;
    vm->gave_up = !isempty(vm->failure);
    explain_end(vm, "the VM ended");
    changed(vm);
    disconnect(vm);
    if (vm->discarded)
        vm_free(vm);
}

static void on_vmm_change(void *userdata) {
    Vm *vm = userdata;

    if (vm->attaching && vm->vmm.has_failed) {
        _cleanup_free_ char *reason = xasprintf("the VMM did not take the drives: %s", vm->vmm.error.message);

        fail(vm, reason);
    }
    if (vm->attaching && vm->vmm.is_idle) {
        vm->attaching = false;
        vm->attached = true;
    }
    changed(vm);
}

static void on_channel(int fd, void *userdata) {
    Vm *vm = userdata;

    vm->guest.epoch = vm->vms->epoch;
    guest_link_open(&vm->guest, vm->vms->event, fd);
}

static void on_guest_change(void *userdata) {
    Vm *vm = userdata;

    vm->health = vm->guest.health;
    if (vm->guest.phase == GUEST_STATUS__PHASE__FAILED)
        fail(vm, isempty(vm->guest.error) ? "the guest gave up" : vm->guest.error);
    changed(vm);
}

static void on_task_reply(const TaskReply *reply, void *userdata) {
    Vm *vm = userdata;

    vm->vms->on_task_reply(vm, reply, vm->vms->userdata);
}

static void on_tasks_ended(char *const *tasks, size_t count, void *userdata) {
    Vm *vm = userdata;

    vm->vms->on_tasks_ended(vm, tasks, count, vm->vms->userdata);
}

static Vm *vm_new(Vms *vms, Id id) {
    Vm *vm = new0(Vm);

    *vm = (Vm){
        .vms = vms,
        .id = id,
        .process_fd = -1,
        .console_fd = -1,
        .console = BUFFER(CONSOLE_TAIL_SIZE),
        .vmm =
            {
                .event = vms->event,
                .worker = vms->worker,
                .root_fd = vms->root_fd,
                .disk_limits = vms->disk_limits,
                .id = id,
                .on_channel = on_channel,
                .on_change = on_vmm_change,
                .userdata = vm,
            },
        .guest = {.fd = -1,
                  .on_change = on_guest_change,
                  .on_task_reply = on_task_reply,
                  .on_tasks_ended = on_tasks_ended,
                  .userdata = vm},
    };
    map_put(&vms->all, vm->id.hex, vm);
    return vm;
}

static void connect_handles(Vm *vm, VmmKind kind, Fds *handles, const MachineSettings *machine) {
    static const VmmDriver *const drivers[VMM_KIND_COUNT] = {
        [VMM_QEMU] = &qemu_driver,
        [VMM_FIRECRACKER] = &firecracker_driver,
    };
    sd_event *event = vm->vms->event;

    vm->process_fd = TAKE_FD(handles->items[HANDLE_PROCESS]);
    vm->console_fd = TAKE_FD(handles->items[HANDLE_CONSOLE]);
    gauge_start(&vm->gauge, vm->process_fd);
    watch_fd(&vm->process_watch, event, vm->process_fd, on_exit_seen, vm);
    watch_fd(&vm->console_watch, event, vm->console_fd, on_console, vm);

    vm->driver = drivers[kind];
    vm->driver->open(&vm->vmm, machine);
}

Vm *vm_start(Vms *vms, const VmRequest *request) {
    _cleanup_(fds_done) Fds files = {
        .items = {open(request->kernel, O_RDONLY | O_CLOEXEC), open(request->initramfs, O_RDONLY | O_CLOEXEC)},
        .count = 2};
    _cleanup_(fds_done) Fds handles = {0};
    Vm *vm = vm_new(vms, id_random());
    RootRequest start = {
        .verb = request->is_probe ? ROOT_START_PROBE : ROOT_START_VM,
        .emulated = request->emulated,
        .machine = request->machine,
        .vm = vm->id,
    };
    Error error;
    int r;

    vm->claimed = true;
    vm->memory_mib = request->machine.memory_mib;
    vm->vmm_digest = request->vmm_digest;
    vm->boot_timeout_usec = request->boot_timeout_usec;
    vm->boot_deadline_usec = now_monotonic() + request->boot_timeout_usec;

    if (files.items[0] < 0 || files.items[1] < 0)
        r = error_set(&error, -errno, "cannot open the kernel or the initramfs: %m");
    else
        r = root_call(vms->root_fd, &start, &files, NULL, &handles, &error);

    vm->dead = r < 0;
    if (r < 0)
        fail(vm, error.message);
    else
        connect_handles(vm, (VmmKind)r, &handles, &request->machine);
    return vm;
}

static int find_next(Vms *vms, Id *id, Error *error) {
    RootRequest next = {.verb = ROOT_NEXT_VM, .vm = isempty(id->hex) ? (Id){.hex = "0000000000000000"} : *id};

    return root_call(vms->root_fd, &next, NULL, id, NULL, error);
}

static int adopt(Vms *vms, Id id, Error *error) {
    _cleanup_(fds_done) Fds handles = {0};
    RootRequest request = {.verb = ROOT_OPEN_VM, .vm = id};
    int r = root_call(vms->root_fd, &request, NULL, NULL, &handles, error);
    Vm *vm;

    if (r < 0 && r != -ESRCH)
        return error_prefix(error, r, "cannot tell whether VM %s still runs", id.hex);

    vm = vm_new(vms, id);
    vm->attached = true;
    vm->dead = r < 0;
    if (vm->dead)
        explain_end(vm, "the VM ended while the agent was away");
    else
        connect_handles(vm, (VmmKind)r, &handles, NULL);
    return 0;
}

int vms_adopt(Vms *vms, Error *error) {
    Id id = {0};
    int r;

    while ((r = find_next(vms, &id, error)) >= 0) {
        r = adopt(vms, id, error);
        if (r < 0)
            return r;
    }
    return r == -ENOENT ? 0 : r;
}

/* Discards VMs that the root half has and the agent does not. It checks one each tick, so that a full node never
 * stalls. */
static void sweep_one(Vms *vms) {
    if (find_next(vms, &vms->swept, NULL) < 0)
        vms->swept = (Id){0};
    else if (!map_get(&vms->all, vms->swept.hex) && adopt(vms, vms->swept, NULL) >= 0)
        vm_discard(map_get(&vms->all, vms->swept.hex));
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

/* A guest's clock stands still while it is paused, so it is sent the time again afterwards. */
static void tick_vmm(Vm *vm) {
    bool lacked_room = vm->vmm.lacks_room;

    if (vm->driver->tick)
        vm->driver->tick(&vm->vmm);
    if (lacked_room && !vm->vmm.lacks_room)
        vm->guest.clock_offset_usec = 0;
}

void vms_set_epoch(Vms *vms, uint64_t epoch) {
    if (TAKE_VALUE(vms->epoch, epoch) == epoch)
        return;

    MAP_FOREACH(Vm, vm, &vms->all)
        if (!vm->dead)
            guest_link_set_epoch(&vm->guest, epoch);
}

static void take_guest_figures(Vm *vm) {
    vm->is_idle = vm->guest.is_idle;

    vm->busy_ticks -= vm->busy_ticks > 0;
    if (TAKE_VALUE(vm->guest.was_busy, vm->guest.is_busy))
        vm->busy_ticks = BUSY_TICKS;

    vm->oom_quiet_ticks -= vm->oom_quiet_ticks > 0;
    if (vm->oom_quiet_ticks == 0 && TAKE_VALUE(vm->oom_kills, vm->guest.oom_kills) != vm->guest.oom_kills)
        vm->oom_quiet_ticks = OOM_QUIET_TICKS;
}

void vms_tick(Vms *vms) {
    sweep_one(vms);

    MAP_FOREACH(Vm, vm, &vms->all) {
        if (vm->dead)
            continue;

        take_guest_figures(vm);
        gauge_tick(&vm->gauge);
        vm->console_reads = 0;
        if (!vm->console_watch.source)
            watch_fd(&vm->console_watch, vms->event, vm->console_fd, on_console, vm);
        tick_vmm(vm);
        guest_link_tick(&vm->guest);
        vm->health = guest_link_is_silent(&vm->guest) ? HEALTH__NOT_ANSWERING : vm->guest.health;

        if (vm_state(vm) == VM_BOOTING && vm->boot_deadline_usec > 0 && vm->vmm.has_failed)
            fail(vm, vm->vmm.error.message);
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

size_t vms_dying(const Vms *vms) {
    size_t count = 0;

    MAP_FOREACH(const Vm, vm, &vms->all)
        count += vm->discarded;
    return count;
}

void vm_attach(Vm *vm, const char *image_path, const char *disk_path) {
    _cleanup_(fds_done) Fds drives = {
        .items = {open(image_path, O_RDONLY | O_CLOEXEC), open(disk_path, O_RDWR | O_CLOEXEC)}, .count = 2};

    vm->attaching = true;
    if (drives.items[0] < 0 || drives.items[1] < 0)
        vmm_fail(&vm->vmm, strerror(errno));
    else
        vm->driver->attach(&vm->vmm, &drives);

    if (vm->vmm.has_failed)
        on_vmm_change(vm);
}

void vm_order(Vm *vm, const GuestWishes *wishes) {
    if (!vm->dead && vm->attached)
        guest_link_order(&vm->guest, wishes);
}

void vm_expect_checkpoint(Vm *vm) {
    if (vm && !vm->dead)
        guest_link_expect_checkpoint(&vm->guest);
}

void vm_give_credentials(Vm *vm, Credentials *credentials) {
    guest_link_give_credentials(&vm->guest, credentials);
}

void vm_send_task(Vm *vm, const TaskRequest *request) {
    if (!vm->dead)
        guest_link_send_task(&vm->guest, request);
}

void vm_kill(Vm *vm) {
    Error error;

    if (vm->dead || vm->killed)
        return;

    vm->killed = call_root(vm, ROOT_KILL_VM, NULL, &error) >= 0;
    if (!vm->killed)
        log_warning("VM %s: %s", vm->id.hex, error.message);
}

void vm_freeze(Vm *vm) {
    Error error;
    int r = vm_may_run(vm) ? call_root(vm, ROOT_FREEZE_VM, NULL, &error) : 1;

    vm->frozen = r > 0;
    if (r < 0)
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
    bool is_saving;

    if (!vm)
        return VM_ABSENT;
    if (vm->dead)
        return VM_DEAD;
    if (!isempty(vm->failure))
        return VM_BROKEN;
    if (!vm->attaching && !vm->attached)
        return vm->guest.answered && vm->vmm.is_idle ? VM_WAITING : VM_BOOTING;
    if (!vm->guest.answered)
        return VM_BOOTING;

    is_saving = vm->guest.goal == GUEST_ORDER__GOAL__SAVE && vm->guest.told_checkpoint == vm->guest.checkpoint;
    switch (vm->guest.phase) {
    case GUEST_STATUS__PHASE__SAVED:
        return is_saving ? VM_SAVED : VM_RUNNING;
    case GUEST_STATUS__PHASE__NOT_SAVED:
        return is_saving ? VM_NOT_SAVED : VM_RUNNING;
    case GUEST_STATUS__PHASE__NOT_RESTORED:
        return VM_NOT_RESTORED;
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

Health vm_health(const Vm *vm) {
    return vm && !vm->dead ? vm->health : HEALTH__NO_PROBE;
}

bool vm_is_busy(const Vm *vm) {
    return vm && !vm->dead && vm->busy_ticks > 0;
}

bool vm_is_idle(const Vm *vm) {
    return vm && !vm->dead && vm->is_idle && vm->guest.is_idle;
}

bool vm_can_save(const Vm *vm) {
    return vm && vm->guest.can_save;
}

bool vm_gave_up(const Vm *vm) {
    return vm && vm->gave_up;
}

uint64_t vm_oom_kills(const Vm *vm) {
    return vm ? vm->oom_kills : 0;
}

const char *vm_checkpoint_failure(const Vm *vm) {
    return vm ? vm->guest.error : "";
}

bool vm_lacks_room(const Vm *vm) {
    return vm && !vm->dead && vm->vmm.lacks_room;
}

bool vm_may_run(const Vm *vm) {
    return vm && !vm->dead && !vm->frozen;
}

bool vm_was_killed_by_seccomp(const Vm *vm) {
    return vm && vm->killed_by_seccomp;
}

int vm_read_use(const Vm *vm, HostUse *use, Error *error) {
    return vm && !vm->dead ? gauge_read(&vm->gauge, use, error) : 0;
}

const char *vm_console(const Vm *vm) {
    return vm && vm->console.data ? vm->console.data : "";
}

const char *vm_vmm_digest(const Vm *vm) {
    return vm ? vm->vmm_digest.hex : "";
}

const char *vm_id(const Vm *vm) {
    return vm ? vm->id.hex : "";
}

const char *vm_vmm_version(const Vm *vm) {
    return vm ? vm->vmm.version : "";
}

const char *vm_failure(const Vm *vm) {
    return vm ? vm->failure : "the VM is gone";
}
