#include "node-agent/agent/sandbox/fork.h"

#include "lib/base/text.h"
#include "node-agent/agent/sandbox/disk.h"

typedef struct CopyJob {
    Sandbox *sandbox;
    Id from, to;
    int result;
    Error error;
} CopyJob;

Sandbox *fork_find_original(const Sandbox *sandbox) {
    Id parent;

    STRING_COPY(parent.hex, sandbox->journal.spec.ancestors);
    return map_get(sandbox->host->sandboxes, parent.hex);
}

static void look_again(const Sandbox *sandbox) {
    sandbox->host->vms.on_change(sandbox->host->vms.userdata);
}

void fork_disturb(Sandbox *original) {
    Sandbox *sandbox = TAKE_PTR(original->copier);

    if (!sandbox)
        return;

    sandbox->fork->original = NULL;
    look_again(sandbox);
}

static void conclude(Sandbox *sandbox, CopyState state, const char *failure) {
    Fork *fork = sandbox->fork;

    if (fork->original)
        fork_disturb(fork->original);
    fork->copy.state = state;
    STRING_COPY(fork->copy.failure, failure);
    look_again(sandbox);
}

static void run_copy(void *userdata) {
    CopyJob *job = userdata;

    job->result = disk_copy(job->from.hex, job->to.hex, &job->error);
}

/* If the original was disturbed, the copy may be of no one moment, and is made again. */
static void finish_copy(void *userdata) {
    _cleanup_free_ CopyJob *job = userdata;
    Sandbox *sandbox = job->sandbox;

    sandbox->busy = false;
    if (!sandbox->fork->original)
        conclude(sandbox, COPY_PENDING, "");
    else
        conclude(sandbox, job->result < 0 ? COPY_FAILED : COPY_MADE, job->error.message);
}

static void start_copy(Sandbox *sandbox) {
    CopyJob job = {
        .sandbox = sandbox, .from = sandbox->fork->original->journal.spec.id, .to = sandbox->journal.spec.id};

    sandbox->busy = true;
    worker_submit(sandbox->host->copy_worker, run_copy, finish_copy, xmemdup(&job, sizeof(job)));
}

/* NULL if it can be copied, now or later. */
static const char *find_obstacle(const Sandbox *original) {
    if (!original || original->desired.goal == GOAL_REMOVED)
        return "its original was removed";
    if (sandbox_is_quarantined(original))
        return "its original is in quarantine";
    if (!phase_is_moving(original->journal.phase) && !original->journal.has_disk)
        return "its original has no disk";
    if (vm_state(original->holder) == VM_RUNNING && !vm_can_save(original->holder))
        return "its original was booted with a kernel or a refit-init that cannot save processes";
    return NULL;
}

/* No original is made to hold still while its copy would wait for a thread. */
static bool has_free_thread(const Host *host) {
    size_t taken = 0;

    MAP_FOREACH(const Sandbox, sandbox, host->sandboxes)
        taken += sandbox->fork && (sandbox->fork->original || sandbox->busy);
    return taken < COPY_THREADS;
}

static void begin(Sandbox *sandbox) {
    Sandbox *original = fork_find_original(sandbox);
    const char *obstacle = find_obstacle(original);
    Fork *fork = sandbox->fork;

    if (obstacle) {
        conclude(sandbox, COPY_FAILED, obstacle);
        return;
    }
    if (!sandbox_is_at_rest(original) || original->copier || !has_free_thread(sandbox->host) ||
        (original->holder && vm_state(original->holder) != VM_RUNNING))
        return;

    original->copier = sandbox;
    fork->original = original;
    fork->copy.boot = original->journal.boot;
    fork->copy.checkpoint = original->holder ? now_monotonic() : original->journal.checkpoint;
    fork->deadline_usec = now_monotonic() + checkpoint_patience_usec(original->journal.spec.machine.memory_mib);
    look_again(sandbox);
}

void fork_advance(Sandbox *sandbox) {
    const Vm *holder;
    Fork *fork;

    if (!sandbox->fork)
        sandbox->fork = new0(Fork);
    fork = sandbox->fork;

    if (!fork->original)
        begin(sandbox);
    if (!fork->original)
        return;

    holder = fork->original->holder;
    if (!holder || vm_state(holder) == VM_SAVED)
        start_copy(sandbox);
    else if (vm_state(holder) == VM_NOT_SAVED)
        conclude(sandbox, COPY_FAILED, vm_checkpoint_failure(holder));
    else if (now_monotonic() >= fork->deadline_usec)
        conclude(sandbox, COPY_FAILED, "its original's processes were not saved in time");
}

void fork_end(Sandbox *sandbox) {
    if (sandbox->fork && sandbox->fork->original)
        fork_disturb(sandbox->fork->original);
    free(TAKE_PTR(sandbox->fork));
}
