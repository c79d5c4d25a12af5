#include "node-agent/agent/sandbox/standing.h"

#include "lib/base/text.h"

/* A guest that has saved its processes is killed as it is, because a stop would let them run first. */
GuestOrder__Goal journal_guest_goal(const Journal *journal) {
    if (journal->was_interrupted)
        return GUEST_ORDER__GOAL__WAIT;
    if (journal->checkpoint != 0)
        return journal->phase == PHASE_STARTING ? GUEST_ORDER__GOAL__RESTORE : GUEST_ORDER__GOAL__SAVE;
    if (journal->phase == PHASE_DRAINING)
        return GUEST_ORDER__GOAL__DRAIN;
    return journal->phase == PHASE_STOPPING ? GUEST_ORDER__GOAL__STOP : GUEST_ORDER__GOAL__RUN;
}

static SandboxReport__State report_state(const Journal *journal) {
    SandboxReport__State between =
        isempty(journal->fallback_kernel.hex) ? SANDBOX_REPORT__STATE__STARTING : SANDBOX_REPORT__STATE__SWAPPING;

    switch (journal->phase) {
    case PHASE_RUNNING:
    case PHASE_HELD:
    case PHASE_SETTLING:
        return SANDBOX_REPORT__STATE__RUNNING;
    case PHASE_PAUSED:
        return SANDBOX_REPORT__STATE__PAUSED;
    case PHASE_PREBOOTING:
        return isempty(journal->holder.hex) || journal->falling_back ? between : SANDBOX_REPORT__STATE__RUNNING;
    case PHASE_STARTING:
        return between;
    case PHASE_DRAINING:
    case PHASE_SAVING:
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
    report.boot = source->boot.hex;
    report.kernel = source->kernel.hex;
    report.vmm = source->vmm;
    report.vmm_digest = source->vmm_digest.hex;
    report.initramfs = source->initramfs.hex;
    report.filter_kills = source->filter_kills;
    report.drain_ends_usec = source->is_announced ? source->drain_ends_usec : 0;
    report.carry = (SandboxReport__Carry)source->carry;
    report.carry_detail = source->carry_detail;
    return report;
}

Spec journal_current_spec(const Journal *journal) {
    Spec spec = journal->spec;

    spec.move = MAX(spec.move, journal->ended_move);
    if (journal->phase == PHASE_STOPPED || journal->phase == PHASE_FROZEN)
        spec.goal = GOAL_STOPPED;
    if (journal->phase == PHASE_PAUSED)
        spec.goal = GOAL_PAUSED;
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
