/* All that the agent must remember about a sandbox across a crash. It is on disk before it is acted on. */
#pragma once

#include "lib/base/digest.h"
#include "lib/base/schema.h"
#include "node-agent/agent/sandbox/spec.h"

#define JOURNAL_FOLDER "journal"

typedef enum Phase {
    PHASE_STOPPED,
    PHASE_PREBOOTING, /* a waiting VM boots, while the holder, if there is one, still works */
    PHASE_HELD,       /* the drain's time runs, but its owner has asked that it be left alone */
    PHASE_DRAINING,
    PHASE_SETTLING, /* until no brokered request is in flight */
    PHASE_SAVING,   /* the guest writes its processes to its disk */
    PHASE_STOPPING,
    PHASE_STARTING, /* the waiting VM has become the holder, and is given the disk */
    PHASE_RUNNING,
    PHASE_PAUSED,
    PHASE_FAILED,
    PHASE_FROZEN, /* in quarantine; the holder, if there is one, never runs again */
    PHASE_REMOVING,
    PHASE_REMOVED,
    PHASE_COUNT,
} Phase;

extern const char *const phase_names[PHASE_COUNT + 1];

#define REASON_SIZE 640

typedef struct Journal {
    Phase phase;
    Spec spec;      /* as it was when the last move began */
    char *workload; /* borrowed; NULL for none */
    bool has_disk;

    /* Unless it is 0: the relocation in which this copy was given up, or has arrived. Until an order says that this
     * ended here, the sandbox may be another node's. */
    uint64_t transit;

    /* The one VM that may have the disk open. It is cleared only once that VM is known to be dead. */
    Id holder;

    /* The holder that started its processes. Tasks and tokens are tied to this, and so go on when those are carried. */
    Id boot;

    /* What its guest is saving, or the next one is to restore; else 0. */
    uint64_t checkpoint;

    /* What the holder was booted from. Cleared when the sandbox stops. */
    Digest kernel, initramfs, vmm_digest;
    char vmm[128];
    char host_boot[40];

    /* The move under way. */
    Digest next_kernel;
    Digest fallback_kernel; /* the last that worked, for when the next cannot take the disk */
    bool falling_back;
    bool stop_first;      /* there is no memory for two VMs */
    bool was_interrupted; /* the agent restarted during a restore; not stored */

    /* On the monotonic clock; 0 until the drain begins. Neither a restart nor a newer move extends it. */
    usec_t drain_ends_usec;
    bool has_run_hook, is_announced; /* the second if its owner is to hear of the drain */

    uint64_t filter_kills;
    uint64_t ended_move;
    uint64_t carry; /* a SandboxReport__Carry */
    char carry_detail[REASON_SIZE];
    char move_error[REASON_SIZE];
    char failure[REASON_SIZE];
} Journal;

int journal_write(const Journal *journal, Error *error);

/* The caller frees its workload. */
int journal_read(const char *id, Journal *ret, Error *error);
int journal_remove(const char *id, Error *error);
