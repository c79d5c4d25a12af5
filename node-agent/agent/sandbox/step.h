/* What to do next for one sandbox: a pure function of its journal and what is observed.
 *
 * A first boot, a reboot and a change of kernel are all one move, "boot first, then swap":
 *
 *     PREBOOTING   boot a waiting VM on placeholder drives; the holder is not disturbed
 *     HELD         only if its owner has asked: it works as before, until near the drain's deadline
 *     DRAINING     the holder finishes its commands, up to a deadline
 *     STOPPING     it unmounts, up to a deadline, and its process is seen gone
 *     STARTING     the waiting VM is journalled as the holder, and only then given the disk
 *
 * A move that carries the processes has two other steps in the place of DRAINING, and falls back to that:
 *
 *     SETTLING     until no brokered request is in flight, or only the time to save is left
 *     SAVING       the guest writes a checkpoint to its disk, which the next VM then restores
 *
 * A pause is those two and STOPPING, with no next VM. A resume is a move from there.
 *
 * A relocation gives up the disk of a sandbox that is at rest. That copy then takes no step until it is claimed again.
 *
 * A waiting VM is never journalled. It has no disk, so a restarted agent just kills it and boots another. */
#pragma once

#include "node-agent/agent/sandbox/journal.h"
#include "node-agent/agent/vmm/vm-state.h"

/* Whether a VM can be booted for the move: its kernel, image and disk, an accelerator, and memory. */
typedef enum Readiness {
    READY_NOW,
    READY_ONCE_STOPPED, /* it needs the holder's memory, and the kernel has booted on this node */
    READY_LATER,
    READY_NEVER,
} Readiness;

/* How far a fork has got with its first disk. */
typedef enum CopyState {
    COPY_PENDING,
    COPY_MADE,
    COPY_FAILED,
} CopyState;

typedef struct DiskCopy {
    CopyState state;
    uint64_t checkpoint; /* on it, or 0 */
    Id boot;             /* of those processes */
    char failure[REASON_SIZE];
} DiskCopy;

typedef struct Observed {
    const Spec *desired;
    bool has_clearance;
    usec_t now_usec, in_phase_usec; /* monotonic */
    usec_t boot_timeout_usec, stop_timeout_usec;

    VmState holder, waiting;
    const char *holder_failure, *waiting_failure;
    bool holder_was_killed_by_seccomp, holder_gave_up;

    bool can_save, can_restore; /* the holder, and the next kernel */
    bool is_quiet;              /* the broker has no request in flight, and starts none */
    const char *checkpoint_failure;
    const DiskCopy *copy;

    uint64_t gives_up, discards; /* the relocations that have asked for that; else 0 */

    /* The waiting VM's. */
    const char *waiting_id, *waiting_kernel, *vmm, *vmm_digest, *initramfs, *host_boot;

    /* Looked at only when prebooting with no waiting VM. */
    Readiness readiness;
    const char *readiness_reason;
} Observed;

typedef enum Action {
    ACTION_NONE,
    ACTION_JOURNAL, /* write `next`, and ask again */
    ACTION_BOOT_WAITING,
    ACTION_DISCARD_WAITING,
    ACTION_COPY_DISK,
    ACTION_ATTACH,
    ACTION_KILL_HOLDER,
    ACTION_DELETE,
} Action;

typedef struct Step {
    Action action;
    Journal next;
    const char *waiting_for; /* NULL if it is at rest */
} Step;

Step sandbox_step(const Journal *journal, const Observed *observed);

/* Whether it is between two states of rest. */
bool phase_is_moving(Phase phase);

/* Whether its first disk is still to be copied from another sandbox's. */
bool journal_awaits_copy(const Journal *journal);

/* Where a restarted agent takes up from. */
void journal_resume(Journal *journal, const char *host_boot);
