#include "node-agent/agent/sandbox/step.h"

#include <stdio.h>

#include "lib/base/text.h"

/* A hold ends up to this long before the drain's deadline, so that the pre-stop hook has time to run. */
#define HOOK_GRACE_USEC (30 * USEC_PER_SEC)

/* How long an adopted guest gets to say whether it can save its processes. */
#define GUEST_ANSWER_USEC (5 * USEC_PER_SEC)

#define LEAVING_PHASES (BIT(PHASE_HELD) | BIT(PHASE_DRAINING) | BIT(PHASE_SETTLING) | BIT(PHASE_SAVING))

static const unsigned next_phases[PHASE_COUNT] = {
    [PHASE_STOPPED] = BIT(PHASE_PREBOOTING) | BIT(PHASE_STOPPED) | BIT(PHASE_REMOVING),
    [PHASE_PREBOOTING] = BIT(PHASE_HELD) | BIT(PHASE_DRAINING) | BIT(PHASE_SETTLING) | BIT(PHASE_STARTING) |
                         BIT(PHASE_PREBOOTING) | BIT(PHASE_RUNNING) | BIT(PHASE_PAUSED) | BIT(PHASE_STOPPED) |
                         BIT(PHASE_FAILED),
    [PHASE_HELD] = BIT(PHASE_HELD) | BIT(PHASE_DRAINING) | BIT(PHASE_SETTLING) | BIT(PHASE_STOPPING) |
                   BIT(PHASE_PREBOOTING) | BIT(PHASE_RUNNING),
    [PHASE_DRAINING] = BIT(PHASE_DRAINING) | BIT(PHASE_STOPPING) | BIT(PHASE_PREBOOTING),
    [PHASE_SETTLING] =
        BIT(PHASE_SETTLING) | BIT(PHASE_SAVING) | BIT(PHASE_DRAINING) | BIT(PHASE_PREBOOTING) | BIT(PHASE_RUNNING),
    [PHASE_SAVING] =
        BIT(PHASE_SAVING) | BIT(PHASE_STOPPING) | BIT(PHASE_DRAINING) | BIT(PHASE_PREBOOTING) | BIT(PHASE_RUNNING),
    [PHASE_STOPPING] = BIT(PHASE_STARTING) | BIT(PHASE_PREBOOTING) | BIT(PHASE_PAUSED) | BIT(PHASE_STOPPED),
    [PHASE_STARTING] = BIT(PHASE_STARTING) | BIT(PHASE_RUNNING) | BIT(PHASE_STOPPING) | BIT(PHASE_PREBOOTING) |
                       BIT(PHASE_PAUSED) | BIT(PHASE_FAILED),
    [PHASE_RUNNING] = BIT(PHASE_RUNNING) | BIT(PHASE_PREBOOTING) | BIT(PHASE_HELD) | BIT(PHASE_DRAINING) |
                      BIT(PHASE_SETTLING) | BIT(PHASE_STOPPING) | BIT(PHASE_FAILED),
    [PHASE_PAUSED] = BIT(PHASE_PAUSED) | BIT(PHASE_PREBOOTING) | BIT(PHASE_STOPPED) | BIT(PHASE_REMOVING),
    [PHASE_FAILED] = BIT(PHASE_PREBOOTING) | BIT(PHASE_STOPPED) | BIT(PHASE_FAILED) | BIT(PHASE_REMOVING),
    [PHASE_FROZEN] = BIT(PHASE_STOPPED),
    [PHASE_REMOVING] = BIT(PHASE_REMOVED),
};

bool phase_is_moving(Phase phase) {
    return BIT(phase) & (BIT(PHASE_PREBOOTING) | LEAVING_PHASES | BIT(PHASE_STOPPING) | BIT(PHASE_STARTING));
}

bool journal_awaits_copy(const Journal *journal) {
    return !journal->has_disk && !isempty(journal->spec.ancestors);
}

static bool phase_may_follow(Phase from, Phase to) {
    return to == PHASE_FROZEN ? from < PHASE_FROZEN : next_phases[from] & BIT(to);
}

static bool is_alive(VmState state) {
    return state != VM_ABSENT && state != VM_DEAD;
}

static bool is_unheard(const Observed *observed) {
    return observed->holder == VM_BOOTING && observed->in_phase_usec < GUEST_ANSWER_USEC;
}

static Step act(Action action, const char *waiting_for) {
    return (Step){.action = action, .waiting_for = waiting_for};
}

static Step wait_for(const char *what) {
    return act(ACTION_NONE, what);
}

/* A guest that is not stopped goes on with its processes, and removes their checkpoint. */
static bool keeps_checkpoint(Phase phase, bool holder_is_alive) {
    if (phase == PHASE_PREBOOTING)
        return !holder_is_alive;
    return BIT(phase) & (BIT(PHASE_SAVING) | BIT(PHASE_STOPPING) | BIT(PHASE_STARTING) | BIT(PHASE_PAUSED));
}

static void forget_checkpoint(Journal *journal) {
    journal->checkpoint = 0;
    if (isempty(journal->holder.hex))
        journal->boot = (Id){0};
}

static void note_carry(Journal *journal, SandboxReport__Carry carry, const char *detail) {
    journal->carry = carry;
    STRING_COPY(journal->carry_detail, detail);
}

static void end_move(Journal *journal, const char *error) {
    journal->ended_move = journal->spec.move;
    STRING_COPY(journal->move_error, error);
}

static Step enter(const Journal *journal, const Observed *observed, Phase phase) {
    Step step = {.action = ACTION_JOURNAL, .next = *journal};
    Journal *next = &step.next;

    assert(phase_may_follow(journal->phase, phase));
    next->phase = phase;
    next->was_interrupted = false;
    if (journal->transit != 0 && observed->desired->relocation >= journal->transit) {
        next->spec.relocation = observed->desired->relocation;
        next->transit = 0;
    }
    next->has_run_hook =
        phase == PHASE_DRAINING || (journal->has_run_hook && phase != PHASE_RUNNING && is_alive(observed->holder));

    if (!is_alive(observed->holder)) {
        next->filter_kills += observed->holder_was_killed_by_seccomp;
        next->holder = (Id){0};
    }
    if (journal->checkpoint == 0 || !keeps_checkpoint(phase, is_alive(observed->holder)))
        forget_checkpoint(next);
    next->is_announced |= phase == PHASE_HELD || phase == PHASE_DRAINING;

    if (phase == PHASE_STOPPED || phase == PHASE_PAUSED || phase == PHASE_FAILED || phase == PHASE_FROZEN) {
        next->kernel = next->initramfs = next->vmm_digest = next->fallback_kernel = (Digest){0};
        next->vmm[0] = '\0';
    }
    if (phase != PHASE_FAILED)
        next->failure[0] = '\0';
    return step;
}

static Step enter_with_desired(const Journal *journal, const Observed *observed, Phase phase) {
    Step step = enter(journal, observed, phase);

    step.next.spec = *observed->desired;
    return step;
}

static Step fail_sandbox(const Journal *journal, const Observed *observed, const char *reason) {
    Step step = enter(journal, observed, PHASE_FAILED);

    STRING_COPY(step.next.failure, reason);
    return step;
}

static bool move_is_wanted(const Journal *journal, const Observed *observed) {
    return observed->desired->goal == GOAL_RUNNING && observed->desired->move != journal->ended_move;
}

static bool move_is_outdated(const Journal *journal, const Observed *observed) {
    return observed->desired->goal != GOAL_RUNNING || observed->desired->move != journal->spec.move;
}

static Step begin_move(const Journal *journal, const Observed *observed) {
    Step step = enter(journal, observed, PHASE_PREBOOTING);

    step.next.spec = *observed->desired;
    step.next.next_kernel = observed->desired->kernel;
    step.next.falling_back = step.next.stop_first = false;
    if (journal->phase != PHASE_PREBOOTING) {
        step.next.drain_ends_usec = 0;
        step.next.is_announced = false;
        note_carry(&step.next, SANDBOX_REPORT__CARRY__NO_CARRY, "");
    }
    if (!observed->desired->carries)
        forget_checkpoint(&step.next);
    return step;
}

/* NULL if nothing keeps its processes from being saved and restored. */
static const char *find_obstacle(const Observed *observed, bool needs_kernel) {
    if (!observed->can_save)
        return "it was booted with a kernel or a refit-init that cannot save processes";
    if (needs_kernel && !observed->can_restore)
        return "the new kernel was built without checkpoints";
    return NULL;
}

static Step go_cold(const Journal *journal, const Observed *observed, const char *reason) {
    Step step = enter(journal, observed, PHASE_DRAINING);

    note_carry(&step.next, SANDBOX_REPORT__CARRY__COLD, reason);
    return step;
}

/* A hook that has run may have stopped the work, which only a boot starts again. */
static Step settle_or_drain(const Journal *journal, const Observed *observed) {
    const char *obstacle = find_obstacle(observed, true);

    if (observed->desired->goal != GOAL_RUNNING || !observed->desired->carries || journal->has_run_hook)
        return enter(journal, observed, PHASE_DRAINING);
    return obstacle ? go_cold(journal, observed, obstacle) : enter(journal, observed, PHASE_SETTLING);
}

static Step begin_drain(const Journal *journal, const Observed *observed) {
    Step step = observed->desired->held ? enter(journal, observed, PHASE_HELD) : settle_or_drain(journal, observed);
    usec_t end = observed->now_usec + observed->desired->drain_usec;

    if (journal->phase == PHASE_RUNNING || journal->drain_ends_usec == 0 || end < journal->drain_ends_usec)
        step.next.drain_ends_usec = end;
    return step;
}

static Step give_up_move(const Journal *journal, const Observed *observed) {
    Step step = enter(journal, observed, PHASE_RUNNING);

    end_move(&step.next, "");
    return step;
}

/* It stays as it is. */
static Step refuse_pause(const Journal *journal, const Observed *observed, const char *reason) {
    Step step = enter_with_desired(journal, observed, is_alive(observed->holder) ? PHASE_RUNNING : journal->phase);

    step.next.spec.goal = journal->phase == PHASE_STOPPED ? GOAL_STOPPED : GOAL_RUNNING;
    end_move(&step.next, reason);
    note_carry(&step.next, SANDBOX_REPORT__CARRY__NOT_PAUSED, "");
    return step;
}

static Step begin_pause(const Journal *journal, const Observed *observed) {
    const char *obstacle = find_obstacle(observed, false);
    Step step;

    if (obstacle)
        return refuse_pause(journal, observed, obstacle);

    step = enter_with_desired(journal, observed, PHASE_SETTLING);
    step.next.drain_ends_usec = observed->now_usec + observed->desired->drain_usec;
    step.next.is_announced = false;
    note_carry(&step.next, SANDBOX_REPORT__CARRY__NO_CARRY, "");
    return step;
}

/* After a failed move, the holder carries on if it can. If it has been stopped already, or its hook may have stopped
 * its work, the sandbox boots once more on its old kernel. With none to boot, saved processes stay saved. */
static Step fail_move(const Journal *journal, const Observed *observed, const char *reason) {
    Step step;

    if (is_alive(observed->holder) && (!journal->has_run_hook || journal->falling_back))
        step = enter(journal, observed, PHASE_RUNNING);
    else if (journal->falling_back || isempty(journal->fallback_kernel.hex))
        step =
            journal->checkpoint != 0 ? enter(journal, observed, PHASE_PAUSED) : fail_sandbox(journal, observed, reason);
    else {
        step = enter(journal, observed, PHASE_PREBOOTING);
        step.next.next_kernel = journal->fallback_kernel;
        step.next.falling_back = true;
    }

    if (!journal->falling_back)
        end_move(&step.next, reason);
    return step;
}

static Step hand_over(const Journal *journal, const Observed *observed) {
    Step step = enter(journal, observed, PHASE_STARTING);
    Journal *next = &step.next;

    assert(!is_alive(observed->holder) && observed->waiting == VM_WAITING);
    next->has_disk = true;
    next->kernel = journal->next_kernel;
    STRING_COPY(next->holder.hex, observed->waiting_id);
    if (next->checkpoint == 0)
        next->boot = next->holder;
    if (next->checkpoint == 0 && next->carry == SANDBOX_REPORT__CARRY__NO_CARRY && !isempty(next->fallback_kernel.hex))
        next->carry = SANDBOX_REPORT__CARRY__COLD;
    STRING_COPY(next->initramfs.hex, observed->initramfs);
    STRING_COPY(next->vmm, observed->vmm);
    STRING_COPY(next->vmm_digest.hex, observed->vmm_digest);
    STRING_COPY(next->host_boot, observed->host_boot);
    return step;
}

static Step step_at_rest(const Journal *journal, const Observed *observed) {
    if (observed->desired->goal == GOAL_REMOVED)
        return enter_with_desired(journal, observed, PHASE_REMOVING);
    if (move_is_wanted(journal, observed))
        return begin_move(journal, observed);

    if (observed->desired->goal == GOAL_PAUSED && observed->desired->move != journal->ended_move) {
        Step step;

        if (journal->phase != PHASE_PAUSED)
            return refuse_pause(journal, observed, "it was not running");

        step = enter_with_desired(journal, observed, PHASE_PAUSED);
        end_move(&step.next, "");
        return step;
    }

    /* Record the move as ended, so that the coordinator can tell this stop from one that came before a start. */
    if (observed->desired->goal == GOAL_STOPPED &&
        (journal->phase != PHASE_STOPPED || journal->ended_move != observed->desired->move)) {
        Step step = enter_with_desired(journal, observed, PHASE_STOPPED);

        end_move(&step.next, "");
        return step;
    }
    return journal->transit != 0 ? enter(journal, observed, journal->phase) : wait_for(NULL);
}

static bool may_give_up(const Journal *journal, const Observed *observed) {
    const Spec *desired = observed->desired;

    return observed->gives_up > MAX(journal->transit, desired->relocation) && desired->move == journal->ended_move &&
           (journal->phase == PHASE_PAUSED ? desired->goal == GOAL_PAUSED
                                           : journal->phase == PHASE_STOPPED && desired->goal == GOAL_STOPPED);
}

static Step give_up_disk(const Journal *journal, const Observed *observed) {
    Step step = enter(journal, observed, journal->phase);

    step.next.transit = observed->gives_up;
    return step;
}

static Step step_in_transit(const Journal *journal, const Observed *observed) {
    if (observed->discards == journal->transit || observed->desired->goal == GOAL_REMOVED)
        return enter(journal, observed, PHASE_REMOVING);
    return wait_for("its move to another node to be settled");
}

static bool stop_is_gentle(const Observed *observed) {
    return observed->desired->goal == GOAL_STOPPED && observed->desired->stops_gently && is_alive(observed->holder);
}

static Step step_running(const Journal *journal, const Observed *observed) {
    if (observed->desired->goal == GOAL_PAUSED && !is_alive(observed->holder))
        return fail_sandbox(journal, observed, observed->holder_failure);
    if (observed->desired->goal == GOAL_PAUSED)
        return is_unheard(observed) ? wait_for("its guest to answer") : begin_pause(journal, observed);

    if (observed->desired->goal != GOAL_RUNNING) {
        Step step =
            stop_is_gentle(observed) ? begin_drain(journal, observed) : enter(journal, observed, PHASE_STOPPING);

        step.next.spec.goal = observed->desired->goal;
        step.next.spec.stops_gently = observed->desired->stops_gently;
        step.next.spec.drain_usec = observed->desired->drain_usec;
        note_carry(&step.next, SANDBOX_REPORT__CARRY__NO_CARRY, "");
        return step;
    }
    if (move_is_wanted(journal, observed))
        return begin_move(journal, observed);
    if (!is_alive(observed->holder))
        return fail_sandbox(journal, observed, observed->holder_failure);
    return wait_for(NULL);
}

static Step boot_waiting_vm(const Journal *journal, const Observed *observed) {
    if (observed->readiness == READY_NOW)
        return act(ACTION_BOOT_WAITING, "the new VM to boot");
    if (observed->readiness == READY_NEVER)
        return fail_move(journal, observed, observed->readiness_reason);

    if (observed->readiness == READY_ONCE_STOPPED && is_alive(observed->holder)) {
        Step step = begin_drain(journal, observed);

        step.next.stop_first = true;
        return step;
    }
    return wait_for(observed->readiness_reason);
}

/* The original is disturbed only now, when the fork is sure to have a VM. */
static Step await_copy(const Journal *journal, const Observed *observed) {
    Step step;

    if (observed->copy->state == COPY_PENDING)
        return act(ACTION_COPY_DISK, "the original's disk to be copied");
    if (observed->copy->state == COPY_FAILED)
        return fail_move(journal, observed, observed->copy->failure);

    step = enter(journal, observed, PHASE_PREBOOTING);
    step.next.has_disk = true;
    step.next.checkpoint = observed->copy->checkpoint;
    step.next.boot = observed->copy->boot;
    return step;
}

static Step use_waiting_vm(const Journal *journal, const Observed *observed) {
    if (is_unheard(observed) && observed->desired->carries)
        return wait_for("its guest to answer");
    if (is_alive(observed->holder))
        return begin_drain(journal, observed);

    if (journal_awaits_copy(journal))
        return await_copy(journal, observed);
    if (journal->checkpoint != 0 && !observed->can_restore)
        return fail_move(journal, observed, "the kernel was built without checkpoints, so its processes stay saved");
    return hand_over(journal, observed);
}

static Step step_prebooting(const Journal *journal, const Observed *observed) {
    if (move_is_outdated(journal, observed)) {
        Step step;

        if (observed->desired->goal == GOAL_RUNNING)
            return begin_move(journal, observed);

        step = enter(journal, observed, is_alive(observed->holder) ? PHASE_RUNNING : PHASE_STOPPED);
        step.next.spec.goal = observed->desired->goal;
        return step;
    }

    /* A drain that has begun is never withdrawn, because the pre-stop hook may have stopped the work already. */
    if (is_alive(observed->holder) && journal->drain_ends_usec == 0) {
        if (observed->desired->withdrawn)
            return give_up_move(journal, observed);
        if (observed->desired->needs_clearance && !observed->has_clearance)
            return act(observed->waiting == VM_ABSENT ? ACTION_NONE : ACTION_DISCARD_WAITING,
                       "the coordinator's clearance");
    }

    switch (observed->waiting) {
    case VM_ABSENT:
        return boot_waiting_vm(journal, observed);
    case VM_BOOTING:
        return wait_for("the new VM to boot");
    case VM_WAITING:
        return use_waiting_vm(journal, observed);
    default:
        return fail_move(journal, observed, observed->waiting_failure);
    }
}

static Step step_held(const Journal *journal, const Observed *observed) {
    usec_t grace = MIN(journal->spec.drain_usec / 4, HOOK_GRACE_USEC);

    if (journal->spec.goal == GOAL_RUNNING && observed->desired->withdrawn)
        return give_up_move(journal, observed);
    if (!observed->desired->held || observed->now_usec + grace >= journal->drain_ends_usec)
        return settle_or_drain(journal, observed);
    return wait_for("its hold to end");
}

static Step give_up_saving(const Journal *journal, const Observed *observed, const char *reason) {
    return journal->spec.goal == GOAL_PAUSED ? refuse_pause(journal, observed, reason)
                                             : go_cold(journal, observed, reason);
}

/* A request that is still in flight when the time to save has come is reset, like any other connection. */
static Step step_settling(const Journal *journal, const Observed *observed) {
    usec_t saving = MIN(journal->spec.drain_usec / 2, checkpoint_patience_usec(journal->spec.machine.memory_mib));
    Step step;

    if (journal->spec.goal == GOAL_RUNNING && observed->desired->withdrawn)
        return give_up_move(journal, observed);
    if (observed->now_usec >= journal->drain_ends_usec)
        return give_up_saving(journal, observed, "the deadline left no time to save its processes");
    if (!observed->is_quiet && observed->now_usec + saving < journal->drain_ends_usec)
        return wait_for("its brokered requests to end");

    step = enter(journal, observed, PHASE_SAVING);
    step.next.checkpoint = observed->now_usec;
    return step;
}

static Step step_saving(const Journal *journal, const Observed *observed) {
    if (observed->holder == VM_SAVED)
        return enter(journal, observed, PHASE_STOPPING);
    if (observed->holder == VM_NOT_SAVED)
        return give_up_saving(journal, observed, observed->checkpoint_failure);
    if (observed->now_usec >= journal->drain_ends_usec)
        return give_up_saving(journal, observed, "its processes were not saved by the deadline");
    return wait_for("its processes to be saved");
}

static Step step_leaving(const Journal *journal, const Observed *observed) {
    if (journal->spec.goal == GOAL_PAUSED) {
        if (observed->desired->goal != GOAL_PAUSED || observed->desired->move != journal->spec.move ||
            !is_alive(observed->holder)) {
            Step step = enter(journal, observed, PHASE_RUNNING);

            step.next.spec.goal = GOAL_RUNNING;
            return step;
        }
    } else if (journal->spec.goal != GOAL_RUNNING) {
        if (!stop_is_gentle(observed) && (observed->desired->goal != GOAL_RUNNING || !is_alive(observed->holder)))
            return enter(journal, observed, PHASE_STOPPING);
    } else if (move_is_outdated(journal, observed) || !is_alive(observed->holder) ||
               (!journal->stop_first && observed->waiting != VM_WAITING))
        return enter(journal, observed, PHASE_PREBOOTING);

    if (observed->now_usec + observed->desired->drain_usec < journal->drain_ends_usec) {
        Step step = enter(journal, observed, journal->phase);

        step.next.drain_ends_usec = observed->now_usec + observed->desired->drain_usec;
        step.next.spec.drain_usec = observed->desired->drain_usec;
        return step;
    }
    if (journal->phase == PHASE_HELD)
        return step_held(journal, observed);
    if (journal->phase == PHASE_SETTLING)
        return step_settling(journal, observed);
    if (journal->phase == PHASE_SAVING)
        return step_saving(journal, observed);
    if (observed->holder == VM_DRAINED || observed->now_usec >= journal->drain_ends_usec)
        return enter(journal, observed, PHASE_STOPPING);
    return wait_for("its commands and its hook to finish");
}

static Step step_stopping(const Journal *journal, const Observed *observed) {
    Step step;

    if (is_alive(observed->holder)) {
        bool done = journal->checkpoint != 0 || observed->holder == VM_STOPPED || observed->holder == VM_BROKEN;

        if (done || observed->in_phase_usec >= observed->stop_timeout_usec)
            return act(ACTION_KILL_HOLDER, "the old VM's process to end");
        return wait_for("the guest to unmount its disk");
    }

    /* Whatever has been ordered since, that is done from here. */
    if (journal->spec.goal == GOAL_PAUSED) {
        step = enter(journal, observed, PHASE_PAUSED);
        end_move(&step.next, "");
        return step;
    }

    if (observed->desired->goal == GOAL_RUNNING) {
        if (!move_is_outdated(journal, observed) && observed->waiting == VM_WAITING)
            return hand_over(journal, observed);
        return enter(journal, observed, PHASE_PREBOOTING);
    }

    step = enter(journal, observed, PHASE_STOPPED);
    step.next.spec.goal = observed->desired->goal;
    return step;
}

/* The sandbox then boots cold, and still on the new kernel. */
static Step lose_processes(const Journal *journal, const Observed *observed, Phase phase, const char *reason) {
    Step step = enter(journal, observed, phase);

    step.next.checkpoint = 0;
    step.next.boot = step.next.holder;
    note_carry(&step.next, SANDBOX_REPORT__CARRY__LOST, reason);
    return step;
}

static Step step_starting(const Journal *journal, const Observed *observed) {
    bool restores = journal->checkpoint != 0;
    usec_t extra = restores ? checkpoint_patience_usec(journal->spec.machine.memory_mib) : 0;
    bool late = observed->in_phase_usec >= observed->boot_timeout_usec + extra;
    const char *waiting_for = restores ? "the new VM to restore its processes" : "the new VM to mount the disk";
    Step step;

    /* A guest that had not been told to restore is replaced, and the next finds out whether the checkpoint was used. */
    if (journal->was_interrupted &&
        (!is_alive(observed->holder) || observed->holder == VM_WAITING || observed->holder == VM_MOUNTING))
        return enter(journal, observed, PHASE_STOPPING);

    /* One that gave up did so before it touched the checkpoint. */
    if (!is_alive(observed->holder) && restores && !observed->holder_gave_up)
        return lose_processes(journal, observed, PHASE_PREBOOTING,
                              late ? "they were not restored in time" : observed->holder_failure);
    if (!is_alive(observed->holder))
        return fail_move(journal, observed,
                         late ? "the guest did not mount its disk in time" : observed->holder_failure);

    if (observed->holder == VM_WAITING)
        return act(ACTION_ATTACH, waiting_for);
    if (observed->holder == VM_NOT_RESTORED && restores)
        return lose_processes(journal, observed, PHASE_STARTING, observed->checkpoint_failure);
    if (observed->holder != VM_RUNNING)
        return act(late || observed->holder == VM_BROKEN ? ACTION_KILL_HOLDER : ACTION_NONE, waiting_for);

    step = enter(journal, observed, PHASE_RUNNING);
    step.next.fallback_kernel = journal->kernel;
    if (restores)
        note_carry(&step.next, SANDBOX_REPORT__CARRY__CARRIED, "");
    if (!journal->falling_back)
        end_move(&step.next, "");
    return step;
}

static Step step_frozen(const Journal *journal, const Observed *observed) {
    if (observed->desired->quarantined)
        return wait_for(NULL);
    if (is_alive(observed->holder))
        return act(ACTION_KILL_HOLDER, "the frozen VM's process to end");
    return enter_with_desired(journal, observed, PHASE_STOPPED);
}

static Step step_removing(const Journal *journal, const Observed *observed) {
    return journal->phase == PHASE_REMOVING ? act(ACTION_DELETE, "its disk to be deleted") : wait_for(NULL);
}

/* A pause waits for a move that is under way, and one that has failed leaves the sandbox to run. It withdraws a
 * rollout's move, whose clearance is no longer renewed. */
static Spec resolve_pause(const Journal *journal, const Spec *desired) {
    bool is_moving = phase_is_moving(journal->phase);
    Spec spec = *desired;

    if (desired->goal != GOAL_PAUSED || journal->phase == PHASE_PAUSED || journal->phase == PHASE_FROZEN ||
        (is_moving ? journal->spec.goal == GOAL_PAUSED : desired->move != journal->ended_move))
        return spec;

    spec = journal->spec;
    spec.goal = is_moving ? journal->spec.goal : GOAL_RUNNING;
    spec.move = is_moving ? journal->spec.move : journal->ended_move;
    spec.withdrawn |= is_moving && spec.needs_clearance;
    spec.quarantined = desired->quarantined;
    return spec;
}

Step sandbox_step(const Journal *journal, const Observed *observed) {
    static Step (*const steps[PHASE_COUNT])(const Journal *, const Observed *) = {
        [PHASE_STOPPED] = step_at_rest,   [PHASE_PREBOOTING] = step_prebooting, [PHASE_HELD] = step_leaving,
        [PHASE_DRAINING] = step_leaving,  [PHASE_SETTLING] = step_leaving,      [PHASE_SAVING] = step_leaving,
        [PHASE_STOPPING] = step_stopping, [PHASE_STARTING] = step_starting,     [PHASE_RUNNING] = step_running,
        [PHASE_PAUSED] = step_at_rest,    [PHASE_FAILED] = step_at_rest,        [PHASE_FROZEN] = step_frozen,
        [PHASE_REMOVING] = step_removing, [PHASE_REMOVED] = step_removing,
    };
    bool needs_waiting = phase_is_moving(journal->phase) && journal->phase != PHASE_STARTING;
    const Spec desired = resolve_pause(journal, observed->desired);
    Observed resolved = *observed;

    resolved.desired = &desired;
    if (resolved.waiting != VM_ABSENT && (!needs_waiting || !streq(resolved.waiting_kernel, journal->next_kernel.hex)))
        return act(ACTION_DISCARD_WAITING, NULL);

    if (may_give_up(journal, &resolved))
        return give_up_disk(journal, &resolved);
    if (journal->transit > desired.relocation && journal->phase < PHASE_REMOVING)
        return step_in_transit(journal, &resolved);

    if (desired.quarantined && phase_may_follow(journal->phase, PHASE_FROZEN))
        return enter_with_desired(journal, &resolved, PHASE_FROZEN);
    return steps[journal->phase](journal, &resolved);
}

void journal_resume(Journal *journal, const char *host_boot) {
    /* How far the attachment got is unknown, so that VM is stopped like any other holder. But one that has begun to
     * restore has the only copy of the processes, so it is asked first. */
    journal->was_interrupted = journal->phase == PHASE_STARTING && journal->checkpoint != 0;
    if (journal->phase == PHASE_STARTING && !journal->was_interrupted)
        journal->phase = PHASE_STOPPING;

    /* After a reboot of the host, the sandbox does not count as failed. It boots again on the kernel that it had. */
    if (journal->phase == PHASE_RUNNING && !streq(journal->host_boot, host_boot)) {
        journal->phase = PHASE_PREBOOTING;
        journal->next_kernel = journal->kernel;
        journal->falling_back = true;
        note_carry(journal, SANDBOX_REPORT__CARRY__COLD, "its host was restarted");
    }
}
