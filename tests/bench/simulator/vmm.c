/* In place of node-agent/vmm/: VMs that boot, mount, drain and end the moment that they are told to. */
#include "node-agent/agent/vmm/binary.h"
#include "node-agent/agent/vmm/vm.h"
#include "tests/bench/simulator/simulator.h"

#define VERSION "Simulated VMM version 1.0.0 (with instant reboots)"

struct Vm {
    Vms *vms;
    Id id;
    VmState state;
};

static Digest program_digest;

bool vmm_binary_is_known(VmmBinary *binary) {
    if (isempty(binary->version)) {
        binary->digest = program_digest = digest_of(VERSION, strlen(VERSION));
        STRING_COPY(binary->version, VERSION);
    }
    return true;
}

int vms_adopt(Vms *vms, Error *error) {
    return 0;
}

Vm *vms_claim(Vms *vms, const char *id, uint64_t memory_mib) {
    return NULL;
}

void vms_discard_unclaimed(Vms *vms) {
}
void vms_set_epoch(Vms *vms, uint64_t epoch) {
}
void vms_tick(Vms *vms) {
}

uint64_t vms_memory_mib(const Vms *vms) {
    return 0;
}

size_t vms_booting(const Vms *vms) {
    return 0;
}

Vm *vm_start(Vms *vms, const VmRequest *request) {
    return xmemdup(&(Vm){.vms = vms, .id = id_random(), .state = VM_WAITING}, sizeof(Vm));
}

void vm_attach(Vm *vm, const char *image_path, const char *disk_path) {
    vm->state = VM_RUNNING;
}

void vm_order(Vm *vm, GuestOrder__Goal goal, const Id *sandbox, const char *hostname, const char *workload) {
    if (vm->state == VM_RUNNING && goal == GUEST_ORDER__GOAL__DRAIN)
        vm->state = VM_DRAINED;
    if (goal == GUEST_ORDER__GOAL__STOP)
        vm->state = VM_DEAD;
}

void vm_kill(Vm *vm) {
    vm->state = VM_DEAD;
    vm->vms->on_change(vm->vms->userdata);
}

void vm_freeze(Vm *vm) {
    give_up("a simulated VM cannot be frozen");
}

void vm_send_task(Vm *vm, const TaskRequest *request) {
    give_up("a simulated VM runs no commands");
}

void vm_discard(Vm *vm) {
    free(vm);
}

VmState vm_state(const Vm *vm) {
    return vm ? vm->state : VM_ABSENT;
}

const char *vm_id(const Vm *vm) {
    return vm ? vm->id.hex : "";
}

const char *vm_vmm_version(const Vm *vm) {
    return VERSION;
}

const char *vm_vmm_digest(const Vm *vm) {
    return program_digest.hex;
}

Health vm_health(const Vm *vm) {
    return HEALTH__NO_PROBE;
}

bool vm_lacks_room(const Vm *vm) {
    return false;
}

bool vm_is_busy(const Vm *vm) {
    return false;
}

bool vm_may_run(const Vm *vm) {
    return vm && vm->state != VM_DEAD;
}

bool vm_was_killed_by_seccomp(const Vm *vm) {
    return false;
}

const char *vm_console(const Vm *vm) {
    return "";
}

const char *vm_failure(const Vm *vm) {
    return "";
}
