#include "node-agent/agent/sandbox/lookahead.h"

#include "lib/base/host.h"
#include "lib/base/text.h"

#define LOOKAHEAD_USEC (2 * USEC_PER_MINUTE)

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

static bool is_useful(Host *host) {
    const Lookahead *lookahead = &host->lookahead;
    VmState state = vm_state(lookahead->vm);

    return (state == VM_BOOTING || state == VM_WAITING) && now_monotonic() < lookahead->expires_usec &&
           cache_want(&host->cache, CACHE_KERNEL, lookahead->kernel.hex)->state == CACHE_READY;
}

void lookahead_maintain(Host *host, const Map *sandboxes, const Vector *awake) {
    const Sandbox *moving = NULL, *next;
    const CacheItem *kernel;
    const Spec *spec;

    if (host->lookahead.vm && !is_useful(host)) {
        host->lookahead.has_failed = vm_state(host->lookahead.vm) != VM_WAITING;
        vm_discard(TAKE_PTR(host->lookahead.vm));
    }
    if (host->lookahead.vm || vms_booting(&host->vms) >= host_cores())
        return;

    VECTOR_FOREACH(const Sandbox, sandbox, awake)
        moving = is_being_rolled(sandbox) ? sandbox : moving;
    next = moving ? find_next(sandboxes, moving) : NULL;
    if (!next || (host->lookahead.has_failed && streq(host->lookahead.kernel.hex, moving->waiting_kernel.hex)))
        return;

    spec = &next->journal.spec;
    kernel = cache_want(&host->cache, CACHE_KERNEL, moving->waiting_kernel.hex);
    if (kernel->state == CACHE_READY && host_has_memory_for(host, &spec->machine))
        host->lookahead = (Lookahead){
            .vm = host_start_vm(host, kernel, &spec->machine),
            .kernel = kernel->digest,
            .machine = spec->machine,
            .expires_usec = now_monotonic() + LOOKAHEAD_USEC,
        };
}
