#include "node-agent/agent/sandbox/step.h"

#include <stdio.h>

#include "lib/base/text.h"

/* A hold ends up to this long before the drain's deadline, so that the pre-stop hook has time to run. */
#define HOOK_GRACE_USEC (30 * USEC_PER_SEC)

static const unsigned next_phases[PHASE_COUNT] = {
    [PHASE_STOPPED] = BIT(PHASE_PREBOOTING) | BIT(PHASE_STOPPED) | BIT(PHASE_REMOVING),
    [PHASE_PREBOOTING] = BIT(PHASE_HELD) | BIT(PHASE_DRAINING) | BIT(PHASE_STARTING) | BIT(PHASE_PREBOOTING) |
                         BIT(PHASE_RUNNING) | BIT(PHASE_STOPPED) | BIT(PHASE_FAILED),
    [PHASE_HELD] =
        BIT(PHASE_HELD) | BIT(PHASE_DRAINING) | BIT(PHASE_STOPPING) | BIT(PHASE_PREBOOTING) | BIT(PHASE_RUNNING),
    [PHASE_DRAINING] = BIT(PHASE_DRAINING) | BIT(PHASE_STOPPING) | BIT(PHASE_PREBOOTING),
    [PHASE_STOPPING] = BIT(PHASE_STARTING) | BIT(PHASE_PREBOOTING) | BIT(PHASE_STOPPED),
    [PHASE_STARTING] = BIT(PHASE_RUNNING) | BIT(PHASE_PREBOOTING) | BIT(PHASE_FAILED),
    [PHASE_RUNNING] =
        BIT(PHASE_PREBOOTING) | BIT(PHASE_HELD) | BIT(PHASE_DRAINING) | BIT(PHASE_STOPPING) | BIT(PHASE_FAILED),
    [PHASE_FAILED] = BIT(PHASE_PREBOOTING) | BIT(PHASE_STOPPED) | BIT(PHASE_REMOVING),
    [PHASE_FROZEN] = BIT(PHASE_STOPPED),
    [PHASE_REMOVING] = BIT(PHASE_REMOVED),
};

static bool phase_may_follow(Phase from, Phase to) {
    return to == PHASE_FROZEN ? from < PHASE_FROZEN : next_phases[from] & BIT(to);
}

static bool is_alive(VmState state) {
    return state != VM_ABSENT && state != VM_DEAD;
}

static Step act(Action action, const char *waiting_for) {
    return (Step){.action = action, .waiting_for = waiting_for};
}

static Step wait_for(const char *what) {
    return act(ACTION_NONE, what);
}

static Step enter(const Journal *journal, const Observed *observed, Phase phase) {
    Step step = {.action = ACTION_JOURNAL, .next = *journal};
    Journal *next = &step.next;

    assert(phase_may_follow(journal->phase, phase));
    next->phase = phase;
    next->has_run_hook =
        phase == PHASE_DRAINING || (journal->has_run_hook && phase != PHASE_RUNNING && is_alive(observed->holder));

    if (!is_alive(observed->holder)) {
        next->filter_kills += observed->holder_was_killed_by_seccomp;
        next->holder = (Id){0};
    }
    if (phase == PHASE_STOPPED || phase == PHASE_FAILED || phase == PHASE_FROZEN) {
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
    if (journal->phase != PHASE_PREBOOTING)
        step.next.drain_ends_usec = 0;
    return step;
}

static Step begin_drain(const Journal *journal, const Observed *observed) {
    Step step = enter(journal, observed, observed->desired->held ? PHASE_HELD : PHASE_DRAINING);
    usec_t end = observed->now_usec + observed->desired->drain_usec;

    if (journal->phase == PHASE_RUNNING || journal->drain_ends_usec == 0 || end < journal->drain_ends_usec)
        step.next.drain_ends_usec = end;
    return step;
}

static Step give_up_move(const Journal *journal, const Observed *observed) {
    Step step = enter(journal, observed, PHASE_RUNNING);

    step.next.ended_move = journal->spec.move;
    step.next.move_error[0] = '\0';
    return step;
}

/* After a failed move, the holder carries on if it can. If it has been stopped already, or its hook may have stopped
 * its work, the sandbox boots once more on its old kernel. */
static Step fail_move(const Journal *journal, const Observed *observed, const char *reason) {
    Step step;

    if (is_alive(observed->holder) && (!journal->has_run_hook || journal->falling_back))
        step = enter(journal, observed, PHASE_RUNNING);
    else if (journal->falling_back || isempty(journal->fallback_kernel.hex))
        step = fail_sandbox(journal, observed, reason);
    else {
        step = enter(journal, observed, PHASE_PREBOOTING);
        step.next.next_kernel = journal->fallback_kernel;
        step.next.falling_back = true;
    }

    if (!journal->falling_back) {
        step.next.ended_move = journal->spec.move;
        STRING_COPY(step.next.move_error, reason);
    }
    return step;
}

static Step hand_over(const Journal *journal, const Observed *observed) {
    Step step = enter(journal, observed, PHASE_STARTING);
    Journal *next = &step.next;

    assert(!is_alive(observed->holder) && observed->waiting == VM_WAITING);
    next->has_disk = true;
    next->kernel = journal->next_kernel;
    STRING_COPY(next->holder.hex, observed->waiting_id);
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

    /* Record the move as ended, so that the coordinator can tell this stop from one that came before a start. */
    if (observed->desired->goal == GOAL_STOPPED &&
        (journal->phase == PHASE_FAILED || journal->ended_move != observed->desired->move)) {
        Step step = enter_with_desired(journal, observed, PHASE_STOPPED);

        step.next.ended_move = observed->desired->move;
        step.next.move_error[0] = '\0';
        return step;
    }
    return wait_for(NULL);
}

static bool stop_is_gentle(const Observed *observed) {
    return observed->desired->goal == GOAL_STOPPED && observed->desired->stops_gently && is_alive(observed->holder);
}

static Step step_running(const Journal *journal, const Observed *observed) {
    if (observed->desired->goal != GOAL_RUNNING) {
        Step step =
            stop_is_gentle(observed) ? begin_drain(journal, observed) : enter(journal, observed, PHASE_STOPPING);

        step.next.spec.goal = observed->desired->goal;
        step.next.spec.stops_gently = observed->desired->stops_gently;
        step.next.spec.drain_usec = observed->desired->drain_usec;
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
        return is_alive(observed->holder) ? begin_drain(journal, observed) : hand_over(journal, observed);
    default:
        return fail_move(journal, observed, observed->waiting_failure);
    }
}

static Step step_held(const Journal *journal, const Observed *observed) {
    usec_t grace = MIN(journal->spec.drain_usec / 4, HOOK_GRACE_USEC);

    if (journal->spec.goal == GOAL_RUNNING && observed->desired->withdrawn)
        return give_up_move(journal, observed);
    if (!observed->desired->held || observed->now_usec + grace >= journal->drain_ends_usec)
        return enter(journal, observed, PHASE_DRAINING);
    return wait_for("its hold to end");
}

static Step step_draining(const Journal *journal, const Observed *observed) {
    if (journal->spec.goal != GOAL_RUNNING) {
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
    if (observed->holder == VM_DRAINED || observed->now_usec >= journal->drain_ends_usec)
        return enter(journal, observed, PHASE_STOPPING);
    return wait_for("its commands and its hook to finish");
}

static Step step_stopping(const Journal *journal, const Observed *observed) {
    Step step;

    if (is_alive(observed->holder)) {
        bool done = observed->holder == VM_STOPPED || observed->holder == VM_BROKEN;

        if (done || observed->in_phase_usec >= observed->stop_timeout_usec)
            return act(ACTION_KILL_HOLDER, "the old VM's process to end");
        return wait_for("the guest to unmount its disk");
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

static Step step_starting(const Journal *journal, const Observed *observed) {
    bool late = observed->in_phase_usec >= observed->boot_timeout_usec;
    Step step;

    if (!is_alive(observed->holder))
        return fail_move(journal, observed,
                         late ? "the guest did not mount its disk in time" : observed->holder_failure);
    if (observed->holder == VM_WAITING)
        return act(ACTION_ATTACH, "the new VM to mount the disk");
    if (observed->holder != VM_RUNNING)
        return act(late || observed->holder == VM_BROKEN ? ACTION_KILL_HOLDER : ACTION_NONE,
                   "the new VM to mount the disk");

    step = enter(journal, observed, PHASE_RUNNING);
    step.next.fallback_kernel = journal->kernel;
    if (!journal->falling_back) {
        step.next.ended_move = journal->spec.move;
        step.next.move_error[0] = '\0';
    }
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

Step sandbox_step(const Journal *journal, const Observed *observed) {
    static Step (*const steps[PHASE_COUNT])(const Journal *, const Observed *) = {
        [PHASE_STOPPED] = step_at_rest,   [PHASE_PREBOOTING] = step_prebooting, [PHASE_DRAINING] = step_draining,
        [PHASE_STOPPING] = step_stopping, [PHASE_STARTING] = step_starting,     [PHASE_RUNNING] = step_running,
        [PHASE_FAILED] = step_at_rest,    [PHASE_REMOVING] = step_removing,     [PHASE_REMOVED] = step_removing,
        [PHASE_HELD] = step_draining,     [PHASE_FROZEN] = step_frozen,
    };
    bool moving =
        BIT(journal->phase) & (BIT(PHASE_PREBOOTING) | BIT(PHASE_HELD) | BIT(PHASE_DRAINING) | BIT(PHASE_STOPPING));

    if (observed->waiting != VM_ABSENT && (!moving || !streq(observed->waiting_kernel, journal->next_kernel.hex)))
        return act(ACTION_DISCARD_WAITING, NULL);
    if (observed->desired->quarantined && phase_may_follow(journal->phase, PHASE_FROZEN))
        return enter_with_desired(journal, observed, PHASE_FROZEN);
    return steps[journal->phase](journal, observed);
}

GuestOrder__Goal phase_guest_goal(Phase phase) {
    if (phase == PHASE_DRAINING)
        return GUEST_ORDER__GOAL__DRAIN;
    return phase == PHASE_STOPPING ? GUEST_ORDER__GOAL__STOP : GUEST_ORDER__GOAL__RUN;
}

static SandboxReport__State report_state(const Journal *journal) {
    SandboxReport__State between =
        isempty(journal->fallback_kernel.hex) ? SANDBOX_REPORT__STATE__STARTING : SANDBOX_REPORT__STATE__SWAPPING;

    switch (journal->phase) {
    case PHASE_RUNNING:
    case PHASE_HELD:
        return SANDBOX_REPORT__STATE__RUNNING;
    case PHASE_PREBOOTING:
        return isempty(journal->holder.hex) || journal->falling_back ? between : SANDBOX_REPORT__STATE__RUNNING;
    case PHASE_STARTING:
        return between;
    case PHASE_DRAINING:
    case PHASE_STOPPING:
        return journal->spec.goal == GOAL_RUNNING ? between : SANDBOX_REPORT__STATE__STOPPING;
    case PHASE_FAILED:
        return SANDBOX_REPORT__STATE__FAILED;
    case PHASE_FROZEN:
        return SANDBOX_REPORT__STATE__FROZEN;
    case PHASE_REMOVED:
        return SANDBOX_REPORT__STATE__REMOVED;
    default:
        return SANDBOX_REPORT__STATE__STOPPED;
    }
}

SandboxReport journal_report(const Journal *journal) {
    Journal *source = (Journal *)journal;
    SandboxReport report = SANDBOX_REPORT__INIT;

    report.id = source->spec.id.hex;
    report.state = report_state(journal);
    report.move = source->ended_move;
    report.move_error = source->move_error;
    report.detail = source->failure;
    report.boot = source->holder.hex;
    report.kernel = source->kernel.hex;
    report.vmm = source->vmm;
    report.vmm_digest = source->vmm_digest.hex;
    report.initramfs = source->initramfs.hex;
    report.filter_kills = source->filter_kills;
    report.drain_ends_usec = source->drain_ends_usec;
    return report;
}

Spec journal_current_spec(const Journal *journal) {
    Spec spec = journal->spec;

    spec.move = MAX(spec.move, journal->ended_move);
    if (journal->phase == PHASE_STOPPED || journal->phase == PHASE_FROZEN)
        spec.goal = GOAL_STOPPED;
    return spec;
}

Spec journal_filter_order(const Journal *journal, const Spec *ordered) {
    Spec spec = journal_current_spec(journal);

    if (ordered->move >= spec.move)
        return *ordered;

    spec.quarantined |= ordered->quarantined;
    if (ordered->goal == GOAL_REMOVED)
        spec.goal = GOAL_REMOVED;
    return spec;
}

void journal_resume(Journal *journal, const char *host_boot) {
    /* How far the attachment got is unknown, so that VM is stopped like any other holder. */
    if (journal->phase == PHASE_STARTING)
        journal->phase = PHASE_STOPPING;

    /* After a reboot of the host, the sandbox does not count as failed. It boots again on the kernel that it had. */
    if (journal->phase == PHASE_RUNNING && !streq(journal->host_boot, host_boot)) {
        journal->phase = PHASE_PREBOOTING;
        journal->next_kernel = journal->kernel;
        journal->falling_back = true;
    }
}
