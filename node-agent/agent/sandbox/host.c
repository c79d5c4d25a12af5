#include "node-agent/agent/sandbox/host.h"

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/machine/boot.h"

#define KVM_TRIAL_TIMEOUT_USEC (20 * USEC_PER_SEC)

/* A trial may have failed through the host's fault, so the kernel is tried again after this long. */
#define TRIAL_VERDICT_USEC USEC_PER_MINUTE

static Vm *start_vm(Host *host, const CacheItem *kernel, const MachineSettings *machine, bool emulated) {
    bool trying_kvm =
        !emulated && host->config->vmm == VMM_QEMU && host->accelerator == NODE_REPORT__ACCELERATOR__UNDECIDED;
    VmRequest request = {
        .kernel = kernel->path,
        .initramfs = INITRAMFS_PATH,
        .machine = *machine,
        .emulated = emulated,
        .boot_timeout_usec = host->config->boot_timeout_usec,
        .vmm_digest = host->vmm.digest,
    };

    if (trying_kvm)
        request.boot_timeout_usec = MIN(request.boot_timeout_usec, KVM_TRIAL_TIMEOUT_USEC);
    return vm_start(&host->vms, &request);
}

bool host_can_boot(const Host *host) {
    return host->accelerator == NODE_REPORT__ACCELERATOR__KVM ||
           host->accelerator == NODE_REPORT__ACCELERATOR__EMULATION;
}

Vm *host_start_vm(Host *host, const CacheItem *kernel, const MachineSettings *machine) {
    assert(host_can_boot(host));

    return start_vm(host, kernel, machine, host->accelerator == NODE_REPORT__ACCELERATOR__EMULATION);
}

bool host_has_memory_for(const Host *host, const MachineSettings *machine) {
    return vms_memory_mib(&host->vms) + machine->memory_mib <= host->config->memory_bytes / MIB;
}

static void start_trial(Host *host, const CacheItem *kernel, bool emulated) {
    const MachineSettings machine = boot_trial_settings();

    host->trial_kernel = kernel->digest;
    host->trial_is_emulated = emulated;
    host->trial = start_vm(host, kernel, &machine, emulated);
}

const char *host_try_kernel(Host *host, CacheItem *kernel) {
    if (kernel->trial_failure && now_monotonic() - kernel->trial_failed_usec < TRIAL_VERDICT_USEC)
        return kernel->trial_failure;

    if (!host->trial)
        start_trial(host, kernel, host->accelerator == NODE_REPORT__ACCELERATOR__EMULATION);
    return NULL;
}

static void decide_accelerator(Host *host) {
    if (!host->trial_is_emulated) {
        host->accelerator = NODE_REPORT__ACCELERATOR__KVM;
        log_info("a trial boot under KVM worked");
        return;
    }

    if (host->config->accelerator == USE_KVM_OR_EMULATION) {
        host->accelerator = NODE_REPORT__ACCELERATOR__EMULATION;
        log_warning("using emulation, which is no security boundary, because a trial boot under KVM failed: %s",
                    host->kvm_failure.message);
        return;
    }

    host->accelerator = NODE_REPORT__ACCELERATOR__UNUSABLE;
    error_format(&host->problem, -ENODEV, false,
                 "a trial boot under KVM failed (%.400s); mend KVM and restart the agent, or for a demo set "
                 "\"accelerator: kvm-or-emulation\"",
                 host->kvm_failure.message);
    log_error("%s", host->problem.message);
}

void host_check_trial(Host *host) {
    bool deciding = host->accelerator == NODE_REPORT__ACCELERATOR__UNDECIDED;
    CacheItem *kernel;
    Vm *trial;

    if (!host->trial)
        return;

    kernel = cache_want(&host->cache, CACHE_KERNEL, host->trial_kernel.hex);
    if (vm_state(host->trial) == VM_BOOTING)
        return;

    trial = TAKE_PTR(host->trial);
    if (vm_state(trial) == VM_WAITING) {
        kernel->has_booted = true;
        if (deciding)
            decide_accelerator(host);
    } else if (deciding && !host->trial_is_emulated && host->config->vmm == VMM_QEMU) {
        STRING_COPY(host->kvm_failure.message, vm_failure(trial));
        start_trial(host, kernel, true);
    } else {
        string_replace(&kernel->trial_failure, vm_failure(trial));
        kernel->trial_failed_usec = now_monotonic();
    }
    vm_discard(trial);
}
