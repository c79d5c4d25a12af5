#include "node-agent/agent/sandbox/sandbox.h"

#include <stdio.h>

#include "lib/base/file.h"
#include "lib/base/host.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "node-agent/agent/sandbox/disk.h"
#include "node-agent/agent/sandbox/spares.h"
#include "node-agent/agent/sandbox/standing.h"

#define RETRY_USEC (2 * USEC_PER_SEC)
#define BOOTS_PER_CORE 2

typedef enum DiskJobKind {
    DISK_JOB_JOURNAL,
    DISK_JOB_CREATE_DISK,
    DISK_JOB_DELETE
} DiskJobKind;

/* Slow work on a sandbox's journal or disk. The sandbox takes no step until it is done. */
typedef struct DiskJob {
    Sandbox *sandbox;
    DiskJobKind kind;
    Journal journal;
    char *console; /* to keep with it; may be NULL */
    int result;
    Error error;
} DiskJob;

Sandbox *sandbox_new(Host *host, const Journal *journal) {
    Sandbox *sandbox = new0(Sandbox);

    *sandbox =
        (Sandbox){.host = host, .desired = journal->spec, .journal = *journal, .phase_since_usec = now_monotonic()};
    sandbox->journal.workload = xstrdup(text_or(journal->workload, ""));
    sandbox->holder = vms_claim(&host->vms, journal->holder.hex, journal->spec.machine.memory_mib);
    return sandbox;
}

Sandbox *sandbox_new_placeholder(Host *host, const char *id) {
    Journal journal = {.phase = PHASE_STOPPED, .spec.goal = GOAL_STOPPED};

    STRING_COPY(journal.spec.id.hex, id);
    return sandbox_new(host, &journal);
}

bool sandbox_is_placeholder(const Sandbox *sandbox) {
    return sandbox->journal.spec.move == 0;
}

void sandbox_take_order(Sandbox *sandbox, const Spec *ordered, const char *workload) {
    if (sandbox_is_placeholder(sandbox)) {
        sandbox->journal.spec = *ordered;
        string_replace(&sandbox->journal.workload, workload);
    }

    sandbox->desired = journal_filter_order(&sandbox->journal, ordered);
    free(TAKE_PTR(sandbox->order_problem));
}

void sandbox_refuse_order(Sandbox *sandbox, bool quarantined, const char *reason) {
    _cleanup_free_ char *problem =
        xasprintf("its node does not understand its order (%.200s); upgrade the node's agent", reason);

    if (!streq(text_or(sandbox->order_problem, ""), problem))
        log_warning("sandbox %s is held up: %s", sandbox->journal.spec.id.hex, problem);
    string_replace(&sandbox->order_problem, problem);

    if (quarantined && !sandbox_is_placeholder(sandbox))
        sandbox->desired.quarantined = true;
}

static void log_change(const Journal *old, const Journal *new) {
    if (new->ended_move != old->ended_move &&new->carry == SANDBOX_REPORT__CARRY__NOT_PAUSED)
        log_warning("sandbox %s could not pause: %s", new->spec.name, new->move_error);
    else if (new->ended_move != old->ended_move && !isempty(new->move_error))
        log_warning("sandbox %s could not move to kernel " DIGEST_SHORT ": %s", new->spec.name, new->spec.kernel.hex,
                    new->move_error);

    if (!isempty(new->carry_detail) && !streq(new->carry_detail, old->carry_detail))
        log_warning("sandbox %s cannot keep its processes: %s", new->spec.name, new->carry_detail);

    if (new->phase == PHASE_FAILED)
        log_warning("sandbox %s failed: %s", new->spec.name, new->failure);
    else if (new->phase == PHASE_RUNNING)
        log_info("sandbox %s is running on kernel " DIGEST_SHORT, new->spec.name, new->kernel.hex);
    else
        log_info("sandbox %s is %s", new->spec.name, phase_names[new->phase]);
}

static void take_journal(Sandbox *sandbox, const Journal *journal) {
    if (sandbox->journal.phase == PHASE_DRAINING && journal->phase == PHASE_STOPPING &&
        now_monotonic() >= journal->drain_ends_usec)
        sandbox->cut_off = journal->boot;

    if (journal->ended_move != sandbox->journal.ended_move && journal->phase != PHASE_STOPPED &&
        !sandbox->desired.withdrawn && sandbox->desired.goal != GOAL_PAUSED)
        sandbox->host->moves[isempty(journal->move_error)]++;

    log_change(&sandbox->journal, journal);
    sandbox->journal = *journal;
    sandbox->phase_since_usec = now_monotonic();
    free(TAKE_PTR(sandbox->disk_failure));
    fork_end(sandbox);

    if (!streq(vm_id(sandbox->holder), journal->holder.hex)) {
        vm_discard(TAKE_PTR(sandbox->holder));
        if (streq(vm_id(sandbox->waiting), journal->holder.hex))
            sandbox->holder = TAKE_PTR(sandbox->waiting);
    }
}

/* The journal goes last, so that a crash leaves no disk that nothing remembers. */
static int delete_files(const char *id, Error *error) {
    int r;

    r = disk_remove(id, error);
    if (r < 0)
        return r;

    return journal_remove(id, error);
}

static void run_disk_job(void *job) {
    DiskJob *disk_job = job;
    const Spec *spec = &disk_job->journal.spec;

    if (disk_job->console)
        console_keep(spec->id.hex, disk_job->console);

    if (disk_job->kind == DISK_JOB_JOURNAL)
        disk_job->result = journal_write(&disk_job->journal, &disk_job->error);
    else if (disk_job->kind == DISK_JOB_CREATE_DISK)
        disk_job->result = disk_create(spec->id.hex, spec->machine.disk_mib, &disk_job->error);
    else
        disk_job->result = delete_files(spec->id.hex, &disk_job->error);
}

static void finish_disk_job(void *job) {
    _cleanup_free_ DiskJob *disk_job = job;
    Sandbox *sandbox = disk_job->sandbox;

    sandbox->busy = false;
    free(disk_job->console);
    if (disk_job->kind == DISK_JOB_DELETE)
        disk_job->journal.phase = PHASE_REMOVED;

    if (disk_job->kind == DISK_JOB_CREATE_DISK)
        sandbox->disk_failure = disk_job->result < 0 ? xstrdup(disk_job->error.message) : NULL;
    else if (disk_job->result >= 0)
        take_journal(sandbox, &disk_job->journal);
    else {
        log_warning("sandbox %s is held up: %s", disk_job->journal.spec.name, disk_job->error.message);
        STRING_COPY(sandbox->detail, disk_job->error.message);
        sandbox->retry_usec = now_monotonic() + RETRY_USEC;
    }
    sandbox->host->on_disk_job_done(sandbox->host->userdata);
}

static void start_disk_job(Sandbox *sandbox, DiskJobKind kind, const Journal *journal) {
    bool keeps_console = sandbox->holder && (journal->phase == PHASE_FROZEN || journal->phase == PHASE_FAILED);
    DiskJob disk_job = {
        .sandbox = sandbox,
        .kind = kind,
        .journal = *journal,
        .console = keeps_console ? xstrdup(vm_console(sandbox->holder)) : NULL,
    };

    sandbox->busy = true;
    worker_submit(sandbox->host->disk_worker, run_disk_job, finish_disk_job, xmemdup(&disk_job, sizeof(disk_job)));
}

static Readiness with_reason(Observed *observed, Readiness readiness, const char *reason) {
    observed->readiness_reason = reason;
    return readiness;
}

static Readiness check_cached(const CacheItem *item, const char *what, Observed *observed) {
    if (item->state == CACHE_READY)
        return READY_NOW;
    return with_reason(observed, item->state == CACHE_REFUSED ? READY_NEVER : READY_LATER,
                       isempty(item->error.message) ? what : item->error.message);
}

static bool disk_exists(const Sandbox *sandbox) {
    _cleanup_free_ char *path = disk_path(sandbox->journal.spec.id.hex);

    return path_exists(path);
}

static Vm *find_spare(const Sandbox *sandbox) {
    const Journal *journal = &sandbox->journal;

    return spares_find(sandbox->host, journal->next_kernel.hex, &journal->spec.machine);
}

static Readiness await_trial(Host *host, CacheItem *kernel, Observed *observed) {
    const char *failure = host_try_kernel(host, kernel);

    return failure ? with_reason(observed, READY_NEVER, failure)
                   : with_reason(observed, READY_LATER, "a trial boot of the kernel");
}

static Readiness check_room(Sandbox *sandbox, CacheItem *kernel, Observed *observed) {
    Host *host = sandbox->host;

    if (host->accelerator == NODE_REPORT__ACCELERATOR__UNUSABLE)
        return with_reason(observed, READY_NEVER, host->problem.message);
    if (!vmm_binary_is_known(&host->vmm))
        return with_reason(observed, READY_LATER, "the VMM's program to be examined");
    if (host->accelerator == NODE_REPORT__ACCELERATOR__UNDECIDED)
        return await_trial(host, kernel, observed);
    if (find_spare(sandbox))
        return READY_NOW;
    if (vms_booting(&host->vms) >= BOOTS_PER_CORE * host_cores())
        return with_reason(observed, READY_LATER, "other VMs to finish booting");
    if (host_has_memory_for(host, &sandbox->journal.spec.machine))
        return READY_NOW;
    if (spares_discard_one(host) || vms_dying(&host->vms) > 0)
        return with_reason(observed, READY_LATER, "memory on the node");

    /* Another swap is about to give memory back. Waiting for that is better than stopping first, which means a long
     * pause. */
    if (!sandbox->holder || host->swaps_under_way > 0)
        return with_reason(observed, READY_LATER, "memory on the node");
    return kernel->has_booted ? with_reason(observed, READY_ONCE_STOPPED, "memory on the node")
                              : await_trial(host, kernel, observed);
}

static Readiness check_readiness(Sandbox *sandbox, Observed *observed) {
    Cache *cache = &sandbox->host->cache;
    CacheItem *kernel = cache_want(cache, CACHE_KERNEL, sandbox->journal.next_kernel.hex);
    CacheItem *image = cache_want(cache, CACHE_IMAGE, sandbox->journal.spec.image.hex);
    Readiness readiness;

    if (sandbox->journal.has_disk && !disk_exists(sandbox))
        return with_reason(observed, READY_NEVER,
                           "its disk is missing from the node, and is not replaced by an empty one");

    readiness = check_cached(kernel, "the kernel to download", observed);
    if (readiness == READY_NOW)
        readiness = check_cached(image, "the image to download", observed);
    return readiness == READY_NOW ? check_room(sandbox, kernel, observed) : readiness;
}

static Observed observe(Sandbox *sandbox) {
    static const DiskCopy pending;
    Host *host = sandbox->host;
    usec_t now = now_monotonic();
    Observed observed = {
        .desired = &sandbox->desired,
        .has_clearance = now < sandbox->clearance_until_usec,
        .now_usec = now,
        .in_phase_usec = now - sandbox->phase_since_usec,
        .boot_timeout_usec = host->config->boot_timeout_usec,
        .stop_timeout_usec = host->config->stop_timeout_usec,
        .holder = vm_state(sandbox->holder),
        .waiting = vm_state(sandbox->waiting),
        .holder_failure = vm_failure(sandbox->holder),
        .waiting_failure = vm_failure(sandbox->waiting),
        .holder_was_killed_by_seccomp = vm_was_killed_by_seccomp(sandbox->holder),
        .holder_gave_up = vm_gave_up(sandbox->holder),
        .can_save = vm_can_save(sandbox->holder),
        .is_quiet = sandbox->is_quiet,
        .checkpoint_failure = vm_checkpoint_failure(sandbox->holder),
        .copy = sandbox->fork ? &sandbox->fork->copy : &pending,
        .gives_up = sandbox->gives_up,
        .discards = sandbox->discards,
        .waiting_id = vm_id(sandbox->waiting),
        .waiting_kernel = sandbox->waiting_kernel.hex,
        .vmm = vm_vmm_version(sandbox->waiting),
        .vmm_digest = vm_vmm_digest(sandbox->waiting),
        .initramfs = host->initramfs.hex,
        .host_boot = host_boot_id(),
    };

    if (phase_is_moving(sandbox->journal.phase) && sandbox->journal.spec.goal == GOAL_RUNNING)
        observed.can_restore = cache_want(&host->cache, CACHE_KERNEL, sandbox->journal.next_kernel.hex)->can_restore;
    if (sandbox->journal.phase == PHASE_PREBOOTING && !sandbox->waiting)
        observed.readiness = check_readiness(sandbox, &observed);
    if (sandbox->waiting &&
        (sandbox->disk_failure || revocations_contain(&host->cache.revoked, sandbox->waiting_kernel.hex))) {
        observed.waiting = VM_BROKEN;
        observed.waiting_failure = text_or(sandbox->disk_failure, "its kernel was revoked");
    }
    return observed;
}

/* A first disk is made while the VM boots. No step is taken until that is done. */
static void boot_waiting(Sandbox *sandbox) {
    const Journal *journal = &sandbox->journal;
    Host *host = sandbox->host;

    sandbox->waiting_kernel = journal->next_kernel;
    sandbox->waiting = find_spare(sandbox);
    if (sandbox->waiting)
        spares_remove(host, sandbox->waiting);
    else
        sandbox->waiting = host_start_vm(host, cache_want(&host->cache, CACHE_KERNEL, journal->next_kernel.hex),
                                         &journal->spec.machine);

    host->swaps_under_way += sandbox->holder != NULL;
    if (!disk_exists(sandbox) && !journal_awaits_copy(journal))
        start_disk_job(sandbox, DISK_JOB_CREATE_DISK, journal);
}

static void attach(Sandbox *sandbox) {
    const Spec *spec = &sandbox->journal.spec;
    _cleanup_free_ char *disk = disk_path(spec->id.hex);

    vm_attach(sandbox->holder, cache_want(&sandbox->host->cache, CACHE_IMAGE, spec->image.hex)->path, disk);
}

/* True if there may be another step at once. */
static bool take_step(Sandbox *sandbox) {
    Observed observed = observe(sandbox);
    Step step = sandbox_step(&sandbox->journal, &observed);

    if (step.waiting_for)
        snprintf(sandbox->detail, sizeof(sandbox->detail), "waiting for %s", step.waiting_for);
    else
        sandbox->detail[0] = '\0';
    if (sandbox->busy)
        return false;

    if (step.action != ACTION_NONE)
        fork_disturb(sandbox);

    switch (step.action) {
    case ACTION_JOURNAL:
        sandbox->host->swaps_under_way +=
            step.next.phase == PHASE_HELD || step.next.phase == PHASE_DRAINING || step.next.phase == PHASE_SETTLING;
        start_disk_job(sandbox, DISK_JOB_JOURNAL, &step.next);
        return false;
    case ACTION_DELETE:
        start_disk_job(sandbox, DISK_JOB_DELETE, &sandbox->journal);
        return false;
    case ACTION_BOOT_WAITING:
        boot_waiting(sandbox);
        return true;
    case ACTION_DISCARD_WAITING:
        vm_discard(TAKE_PTR(sandbox->waiting));
        return true;
    case ACTION_COPY_DISK:
        fork_advance(sandbox);
        return false;
    case ACTION_ATTACH:
        attach(sandbox);
        return true;
    case ACTION_KILL_HOLDER:
        vm_kill(sandbox->holder);
        return false;
    default:
        return false;
    }
}

static void want_cached_files(Sandbox *sandbox) {
    const Journal *journal = &sandbox->journal;
    Cache *cache = &sandbox->host->cache;

    if (journal->phase == PHASE_REMOVING || journal->phase == PHASE_REMOVED)
        return;

    cache_want(cache, CACHE_IMAGE, journal->spec.image.hex);
    if (!isempty(journal->fallback_kernel.hex))
        cache_want(cache, CACHE_KERNEL, journal->fallback_kernel.hex);
    if (sandbox->waiting)
        cache_want(cache, CACHE_KERNEL, sandbox->waiting_kernel.hex)->has_booted |=
            vm_state(sandbox->waiting) == VM_WAITING;
    if (phase_is_moving(journal->phase) && journal->spec.goal != GOAL_PAUSED)
        cache_want(cache, CACHE_KERNEL, journal->next_kernel.hex);
}

bool sandbox_is_swapping(const Sandbox *sandbox) {
    const Journal *journal = &sandbox->journal;

    /* A fork gives no memory back, and may itself be waiting for its original to swap. */
    if (journal_awaits_copy(journal))
        return false;
    if (journal->phase == PHASE_PREBOOTING)
        return sandbox->waiting || sandbox->busy;
    return phase_is_moving(sandbox->journal.phase);
}

static void order_guests(Sandbox *sandbox) {
    const Journal *journal = &sandbox->journal;
    GuestWishes wishes = {
        .goal = sandbox->copier ? GUEST_ORDER__GOAL__SAVE : journal_guest_goal(journal),
        .checkpoint = sandbox->copier ? sandbox->copier->fork->copy.checkpoint : journal->checkpoint,
        .idle_usec = sandbox->desired.idle_usec,
        .sandbox = &journal->spec.id,
        .hostname = journal->spec.name,
        .workload = journal->workload,
    };

    if (sandbox->holder)
        vm_order(sandbox->holder, &wishes);

    /* Both get ready while the sandbox still works, which shortens its pause. */
    if (sandbox->waiting && journal->spec.carries &&
        (vm_can_save(sandbox->holder) || journal->checkpoint != 0 || journal_awaits_copy(journal))) {
        vm_expect_checkpoint(sandbox->holder);
        vm_expect_checkpoint(sandbox->waiting);
    }
}

void sandbox_advance(Sandbox *sandbox) {
    if (sandbox_is_placeholder(sandbox))
        return;

    want_cached_files(sandbox);

    /* A quarantine freezes the VM before it is journalled, so that a full disk cannot keep the VM running. */
    if (sandbox->holder && sandbox_is_quarantined(sandbox))
        vm_freeze(sandbox->holder);
    else
        order_guests(sandbox);

    while (!sandbox->busy && now_monotonic() >= sandbox->retry_usec && take_step(sandbox))
        continue;
}

SandboxReport sandbox_report(const Sandbox *sandbox) {
    SandboxReport report = journal_report(&sandbox->journal);

    if (sandbox->journal.phase != PHASE_FAILED)
        report.detail = (char *)sandbox->detail;
    if (!sandbox_is_quarantined(sandbox) && isempty(report.detail) &&
        vm_health(sandbox->holder) == HEALTH__NOT_ANSWERING)
        report.detail = "its guest does not answer";
    if (vm_lacks_room(sandbox->holder))
        report.detail = "paused until its node's disk has room";
    if (sandbox->order_problem)
        report.detail = sandbox->order_problem;
    if (sandbox->journal.phase == PHASE_FROZEN && vm_may_run(sandbox->holder))
        report.state = SANDBOX_REPORT__STATE__STOPPING;
    report.health = sandbox_is_quarantined(sandbox) ? HEALTH__NO_PROBE : vm_health(sandbox->holder);
    report.busy = !sandbox_is_quarantined(sandbox) && vm_is_busy(sandbox->holder);
    report.is_idle = sandbox->journal.phase == PHASE_RUNNING && !sandbox->desired.held &&
                     vm_can_save(sandbox->holder) && vm_is_idle(sandbox->holder);
    report.transit = sandbox->journal.transit > sandbox->desired.relocation ? sandbox->journal.transit : 0;
    report.oom_kills = vm_oom_kills(sandbox->holder);
    return report;
}

const char *sandbox_live_boot(const Sandbox *sandbox) {
    bool has_holder = sandbox->holder && vm_state(sandbox->holder) != VM_DEAD;

    return (has_holder || sandbox->journal.checkpoint != 0) && !sandbox_is_quarantined(sandbox)
               ? sandbox->journal.boot.hex
               : "";
}

TaskFate sandbox_task_fate(const Sandbox *sandbox, const char *boot) {
    Phase phase = sandbox->journal.phase;

    if (sandbox->journal.transit != 0 && phase >= PHASE_REMOVING)
        return TASKS_WAIT;
    if (isempty(boot) || !streq(sandbox_live_boot(sandbox), boot))
        return TASKS_ARE_LOST;
    if (sandbox->journal.checkpoint != 0 || sandbox->copier)
        return TASKS_WAIT;
    return phase == PHASE_STOPPING || phase == PHASE_STARTING ? TASKS_ARE_LOST : TASKS_PASS;
}

bool sandbox_wants_quiet(const Sandbox *sandbox) {
    return sandbox->journal.phase == PHASE_SETTLING || sandbox->journal.phase == PHASE_SAVING;
}

void sandbox_free(Sandbox *sandbox) {
    assert((sandbox->journal.phase == PHASE_REMOVED || sandbox_is_placeholder(sandbox)) && !sandbox->busy);

    fork_disturb(sandbox);
    free(sandbox->order_problem);
    free(sandbox->journal.workload);
    free(sandbox->disk_failure);
    free(sandbox);
}
