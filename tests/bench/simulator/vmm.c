/* In place of node-agent/vmm/: VMs that boot, mount, save, drain and end the moment that they are told to. */
#include "tests/bench/simulator/vmm.h"
#include "node-agent/agent/vmm/binary.h"
#include "tests/bench/simulator/simulator.h"

#define VERSION "Simulated VMM version 1.0.0 (with instant reboots)"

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

size_t vms_dying(const Vms *vms) {
    return 0;
}

Vm *vm_start(Vms *vms, const VmRequest *request) {
    return xmemdup(&(Vm){.vms = vms, .id = id_random(), .state = VM_WAITING}, sizeof(Vm));
}

void vm_attach(Vm *vm, const char *image_path, const char *disk_path) {
    vm->state = VM_RUNNING;
}

void vm_order(Vm *vm, const GuestWishes *wishes) {
    if (vm->state == VM_RUNNING && wishes->goal == GUEST_ORDER__GOAL__DRAIN)
        vm->state = VM_DRAINED;
    if (vm->state == VM_RUNNING && wishes->goal == GUEST_ORDER__GOAL__SAVE)
        vm->state = VM_SAVED;
    if (wishes->goal == GUEST_ORDER__GOAL__STOP)
        vm->state = VM_DEAD;
}

void vm_expect_checkpoint(Vm *vm) {
}

void vm_kill(Vm *vm) {
    vm->state = VM_DEAD;
    vm->vms->on_change(vm->vms->userdata);
}

void vm_freeze(Vm *vm) {
    give_up("a simulated VM cannot be frozen");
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

bool vm_is_idle(const Vm *vm) {
    return false;
}

bool vm_can_save(const Vm *vm) {
    return true;
}

bool vm_gave_up(const Vm *vm) {
    return false;
}

int vm_read_use(const Vm *vm, HostUse *use, Error *error) {
    return error_set(error, -EOPNOTSUPP, "its VMs are simulated");
}

uint64_t vm_oom_kills(const Vm *vm) {
    return 0;
}

const char *vm_checkpoint_failure(const Vm *vm) {
    return "";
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
