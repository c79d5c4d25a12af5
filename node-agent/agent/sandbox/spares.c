#include "node-agent/agent/sandbox/spares.h"

#include "lib/base/log.h"
#include "lib/base/text.h"

#define RETRY_USEC_MAX (10 * USEC_PER_MINUTE)

/* No spare boots for this long after a swap, because the sandbox that has just started needs the CPU. */
#define QUIET_USEC USEC_PER_SEC

static MachineSettings spare_settings(const HostConfig *config) {
    MachineSettings machine = machine_defaults;

    machine.cpus = config->spare_cpus;
    machine.memory_mib = config->spare_memory_bytes / MIB;
    return machine;
}

void spares_remove(Host *host, Vm *spare) {
    VECTOR_FOREACH(Lookahead, expected, &host->expected)
        if (expected->vm == spare)
            expected->vm = NULL;

    if (spare == host->lookahead.vm)
        host->lookahead.vm = NULL;
    else
        vector_remove(&host->spares.vms, spare);
}

bool spares_discard_one(Host *host) {
    Vector *vms = &host->spares.vms;
    Vm *last = vms->count > 0 ? vms->items[vms->count - 1] : host->lookahead.vm;

    if (last)
        spares_remove(host, last);
    vm_discard(last);
    return last;
}

static void discard_broken(Host *host) {
    Spares *spares = &host->spares;

    for (size_t i = spares->vms.count; i-- > 0;) {
        Vm *spare = spares->vms.items[i];

        if (vm_state(spare) == VM_WAITING && i + 1 == spares->vms.count)
            spares->failures = 0;
        if (vm_state(spare) == VM_BOOTING || vm_state(spare) == VM_WAITING)
            continue;

        log_warning("a spare VM failed: %s", vm_failure(spare));
        spares->boot_usec = now_monotonic() + backoff_usec(spares->failures++, RETRY_USEC_MAX);
        spares_remove(host, spare);
        vm_discard(spare);
    }
}

void spares_maintain(Host *host, const char *kernel, bool is_quiet) {
    const HostConfig *config = host->config;
    const MachineSettings machine = spare_settings(config);
    Spares *spares = &host->spares;
    const CacheItem *item;

    if (revocations_contain(&host->cache.revoked, kernel))
        kernel = "";

    if (!streq(spares->kernel.hex, kernel) || !streq(spares->vmm_digest.hex, host->vmm.digest.hex)) {
        while (spares->vms.count > 0)
            spares_discard_one(host);
        *spares = (Spares){.vms = spares->vms, .vmm_digest = host->vmm.digest};
        STRING_COPY(spares->kernel.hex, kernel);
    }

    discard_broken(host);
    if (!is_quiet)
        spares->boot_usec = MAX(spares->boot_usec, now_monotonic() + QUIET_USEC);
    if (isempty(kernel) || spares->vms.count >= config->spares || now_monotonic() < spares->boot_usec)
        return;

    item = cache_want(&host->cache, CACHE_KERNEL, kernel);
    if (item->state == CACHE_READY && host_can_boot(host) && vms_booting(&host->vms) == 0 &&
        host_has_memory_for(host, &machine))
        vector_push(&spares->vms, host_start_vm(host, item, &machine));
}

static bool is_fit(const Host *host, const Vm *vm) {
    return (vm_state(vm) == VM_WAITING || vm_state(vm) == VM_BOOTING) && streq(vm_vmm_digest(vm), host->vmm.digest.hex);
}

static bool suits(const Host *host, const Lookahead *booted, const char *kernel, const MachineSettings *machine) {
    return is_fit(host, booted->vm) && streq(booted->kernel.hex, kernel) &&
           machine_settings_boot_alike(&booted->machine, machine);
}

Vm *spares_find(const Host *host, const char *kernel, const MachineSettings *machine) {
    const MachineSettings spare_machine = spare_settings(host->config);

    VECTOR_FOREACH(const Lookahead, expected, &host->expected)
        if (suits(host, expected, kernel, machine))
            return expected->vm;
    if (suits(host, &host->lookahead, kernel, machine))
        return host->lookahead.vm;

    if (!streq(host->spares.kernel.hex, kernel) || !machine_settings_boot_alike(&spare_machine, machine))
        return NULL;

    VECTOR_FOREACH(Vm, spare, &host->spares.vms)
        if (is_fit(host, spare))
            return spare;
    return NULL;
}

size_t spares_ready(const Host *host) {
    size_t count = 0;

    VECTOR_FOREACH(const Vm, spare, &host->spares.vms)
        count += vm_state(spare) == VM_WAITING;
    return count;
}
