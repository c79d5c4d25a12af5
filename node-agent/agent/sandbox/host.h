/* What every sandbox on this node shares, and what the node has learned about itself by trial boots.
 *
 * /dev/kvm can open and still be unable to run a guest, so the accelerator is chosen by booting one. KVM is
 * blamed for a failure only if the same kernel then boots under emulation. */
#pragma once

#include "lib/link/link.h"
#include "node-agent/agent/sandbox/cache.h"
#include "node-agent/agent/sandbox/host-config.h"
#include "node-agent/agent/vmm/binary.h"
#include "node-agent/agent/vmm/vm.h"

#define INITRAMFS_PATH "initramfs"

typedef struct Spares {
    Vector vms; /* the oldest first */
    Digest kernel, vmm_digest;
    unsigned failures;
    usec_t boot_usec; /* when the next one may be booted */
} Spares;

typedef struct Lookahead {
    Vm *vm; /* may be NULL */
    Digest kernel;
    MachineSettings machine;
    usec_t expires_usec;
    bool has_failed;
} Lookahead;

typedef struct Host {
    const HostConfig *config;
    Worker *disk_worker;  /* for journals and disks, so that they never queue behind a download */
    Worker *copy_worker;  /* for forks, so that no journal queues behind one */
    const Map *sandboxes; /* by id */
    Cache cache;
    Vms vms;
    Spares spares;
    Lookahead lookahead;
    Vector expected; /* of Lookahead: VMs for sandboxes that are on their way from other nodes */
    VmmBinary vmm;
    Digest initramfs;
    size_t swaps_under_way;
    uint64_t disk_mib; /* see space.h */
    uint64_t moves[2]; /* how many have failed, and how many have worked */

    NodeReport__Accelerator accelerator;
    Error problem;

    Vm *trial;
    Digest trial_kernel;
    bool trial_is_emulated;
    Error kvm_failure;

    Callback on_disk_job_done;
    void *userdata;
} Host;

/* Starts a trial boot of a ready kernel, unless one is under way. Returns the reason if a recent trial of that kernel
 * failed, and else NULL. A success sets the kernel's `has_booted`. */
const char *host_try_kernel(Host *host, CacheItem *kernel);

/* Takes the result of a trial that has ended. */
void host_check_trial(Host *host);

/* Whether the accelerator is decided, as host_start_vm() needs it to be. */
bool host_can_boot(const Host *host);
Vm *host_start_vm(Host *host, const CacheItem *kernel, const MachineSettings *machine);

/* Whether the node has the memory for one more such VM. */
bool host_has_memory_for(const Host *host, const MachineSettings *machine);
