/* The VMs on this host, as the unprivileged half sees them. A VM counts as dead only when its pidfd says so. */
#pragma once

#include "lib/base/digest.h"
#include "lib/base/loop.h"
#include "lib/base/map.h"
#include "lib/base/worker.h"
#include "lib/machine/settings.h"
#include "node-agent/agent/vmm/driver.h"
#include "node-agent/agent/vmm/guest-link.h"
#include "node-agent/agent/vmm/vm-state.h"
#include "proto/guest.pb-c.h"
#include "proto/link.pb-c.h"

typedef struct Vm Vm;

typedef struct Vms {
    sd_event *event;
    int root_fd;
    Worker *worker; /* for VMMs whose API blocks */
    DiskLimits disk_limits;
    Map all;
    uint64_t epoch;
    Id swept; /* where the search for strays has got to */

    Callback on_change; /* some VM's state has changed */
    void (*on_task_reply)(const Vm *vm, const TaskReply *reply, void *userdata);
    void (*on_tasks_ended)(const Vm *vm, char *const *tasks, size_t count, void *userdata); /* that had tokens */
    void *userdata;
} Vms;

typedef struct VmRequest {
    const char *kernel, *initramfs;
    MachineSettings machine;
    bool emulated;
    usec_t boot_timeout_usec;
    Digest vmm_digest;
    bool is_probe; /* a drill's, in the VMM's place */
} VmRequest;

/* Finds the VMs that an earlier agent left. Follow it with vms_claim() and then vms_discard_unclaimed(). */
int vms_adopt(Vms *vms, Error *error);

/* NULL if there is no such VM. */
Vm *vms_claim(Vms *vms, const char *id, uint64_t memory_mib);
void vms_discard_unclaimed(Vms *vms);

/* Tells the guests the coordinator's epoch. They end the tasks that an earlier coordinator left behind. */
void vms_set_epoch(Vms *vms, uint64_t epoch);

/* Boot deadlines, repeated orders, and the removal of strays. Call it about once a second. */
void vms_tick(Vms *vms);

uint64_t vms_memory_mib(const Vms *vms);
size_t vms_booting(const Vms *vms);
size_t vms_dying(const Vms *vms);

/* Starts a waiting VM. One that could not start is dead, with the reason. */
Vm *vm_start(Vms *vms, const VmRequest *request);

/* Opens the two files afresh and hands them over. The guest hears of no goal until that is done. */
void vm_attach(Vm *vm, const char *image_path, const char *disk_path);

void vm_order(Vm *vm, const GuestWishes *wishes);

/* Lets its guest get ready to save or to restore. Takes NULL. */
void vm_expect_checkpoint(Vm *vm);

void vm_give_credentials(Vm *vm, Credentials *credentials); /* takes them */
void vm_send_task(Vm *vm, const TaskRequest *request);
void vm_kill(Vm *vm);

/* Nothing thaws a frozen VM. Call this again until vm_may_run() is false. */
void vm_freeze(Vm *vm);

/* The caller is done with it: it is killed, and freed once it is dead. Takes NULL. */
void vm_discard(Vm *vm);

/* These take NULL. */
VmState vm_state(const Vm *vm);
Health vm_health(const Vm *vm);
bool vm_is_busy(const Vm *vm);
bool vm_is_idle(const Vm *vm);
bool vm_can_save(const Vm *vm);
bool vm_gave_up(const Vm *vm); /* it was broken before it died */
uint64_t vm_oom_kills(const Vm *vm);
const char *vm_checkpoint_failure(const Vm *vm);
bool vm_lacks_room(const Vm *vm); /* it is paused until the host's disk has some */
bool vm_may_run(const Vm *vm);
bool vm_was_killed_by_seccomp(const Vm *vm);
int vm_read_use(const Vm *vm, HostUse *use, Error *error);
const char *vm_console(const Vm *vm); /* its last output */
const char *vm_id(const Vm *vm);
const char *vm_vmm_version(const Vm *vm);
const char *vm_vmm_digest(const Vm *vm);

/* Why it is broken or dead, with the console's last lines. */
const char *vm_failure(const Vm *vm);
