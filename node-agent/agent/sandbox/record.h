/* All that the agent has in memory about one sandbox. */
#pragma once

#include "lib/base/text.h"
#include "node-agent/agent/sandbox/host.h"
#include "node-agent/agent/sandbox/step.h"

typedef struct Sandbox Sandbox;

typedef struct Fork {
    Sandbox *original; /* NULL unless that is holding still for it */
    usec_t deadline_usec;
    DiskCopy copy;
} Fork;

struct Sandbox {
    Host *host;
    Spec desired;        /* the last order that was understood */
    char *order_problem; /* why a later one was not; else NULL */
    Journal journal;
    usec_t phase_since_usec;
    usec_t clearance_until_usec;
    Id cut_off; /* the last boot that was still busy at a drain's deadline */

    Vm *holder, *waiting;
    Digest waiting_kernel;
    bool is_quiet; /* see Observed; the reconciler sets it */

    Fork *fork;      /* while its first disk is being copied; else NULL */
    Sandbox *copier; /* the fork that it is holding still for; else NULL */

    uint64_t gives_up, discards; /* see Observed */

    bool busy;          /* a worker has its journal or its disk */
    usec_t retry_usec;  /* after a worker failed */
    char *disk_failure; /* why its disk could not be made for this move */
    char detail[REASON_SIZE];

    /* Its parts of the heartbeat's digests. 0 while the coordinator has not named it. */
    uint64_t desired_hash, reported_hash;
    bool is_awake; /* it is on the reconciler's list */
};

/* Whether it waits for nothing, so that only an order or a change to its VM can give it a step to take. */
static inline bool sandbox_is_at_rest(const Sandbox *sandbox) {
    return !sandbox->busy && !sandbox->waiting && !phase_is_moving(sandbox->journal.phase) && isempty(sandbox->detail);
}

/* True from the order to quarantine it until its frozen VM is gone. */
static inline bool sandbox_is_quarantined(const Sandbox *sandbox) {
    return sandbox->desired.quarantined || sandbox->journal.phase == PHASE_FROZEN;
}
