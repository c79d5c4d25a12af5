#include "node-agent/agent/sandbox/lookahead.h"

#include "lib/base/host.h"
#include "lib/base/text.h"

#define FORERUNNER_USEC (2 * USEC_PER_MINUTE)

static bool is_being_rolled(const Sandbox *sandbox) {
    const Journal *journal = &sandbox->journal;

    return journal->phase == PHASE_PREBOOTING && journal->spec.needs_clearance && sandbox->holder && sandbox->waiting &&
           !streq(journal->kernel.hex, journal->next_kernel.hex);
}

static const Sandbox *find_next(const Map *sandboxes, const Sandbox *moving) {
    MAP_FOREACH(const Sandbox, sandbox, sandboxes)
        if (sandbox->journal.phase == PHASE_RUNNING && sandbox->desired.move == sandbox->journal.ended_move &&
            streq(sandbox->journal.kernel.hex, moving->journal.kernel.hex))
            return sandbox;
    return NULL;
}

static bool is_of_use(Host *host) {
    const Forerunner *forerunner = &host->forerunner;
    VmState state = vm_state(forerunner->vm);

    return (state == VM_BOOTING || state == VM_WAITING) && now_monotonic() < forerunner->expires_usec &&
           stock_want(&host->stock, STOCK_KERNEL, forerunner->kernel.hex)->state == STOCK_READY;
}

void forerunner_maintain(Host *host, const Map *sandboxes, const Vector *awake) {
    const Sandbox *moving = NULL, *next;
    const StockItem *kernel;
    const Spec *spec;

    if (host->forerunner.vm && !is_of_use(host)) {
        host->forerunner.has_failed = vm_state(host->forerunner.vm) != VM_WAITING;
        vm_discard(TAKE_PTR(host->forerunner.vm));
    }
    if (host->forerunner.vm || vms_booting(&host->vms) >= host_cores())
        return;

    VECTOR_FOREACH(const Sandbox, sandbox, awake)
        moving = is_being_rolled(sandbox) ? sandbox : moving;
    next = moving ? find_next(sandboxes, moving) : NULL;
    if (!next || (host->forerunner.has_failed && streq(host->forerunner.kernel.hex, moving->waiting_kernel.hex)))
        return;

    spec = &next->journal.spec;
    kernel = stock_want(&host->stock, STOCK_KERNEL, moving->waiting_kernel.hex);
    if (kernel->state == STOCK_READY && host_has_memory_for(host, &spec->machine))
        host->forerunner = (Forerunner){
            .vm = host_start_vm(host, kernel, &spec->machine),
            .kernel = kernel->digest,
            .machine = spec->machine,
            .expires_usec = now_monotonic() + FORERUNNER_USEC,
        };
}
