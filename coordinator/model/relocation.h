/* A sandbox's move to another node. The code says "relocation", because there a move is an order to boot. */
#pragma once

#include "coordinator/model/node.h"

typedef enum RelocationStage {
    RELOCATION_WAITING,      /* for its turn on both nodes */
    RELOCATION_COPYING,      /* while the sandbox works */
    RELOCATION_HANDING_OVER, /* the sandbox comes to rest, and the source gives its disk up */
    RELOCATION_LANDING,      /* it is the target's now, which is to start it */
    RELOCATION_CLEARING,     /* the other node deletes its copy: the source, or after a failure the target */
    RELOCATION_ENDED,
} RelocationStage;

typedef struct Relocation {
    char *id;
    char *sandbox;   /* its id */
    uint64_t number; /* it grows from one of a sandbox's to the next; see SandboxSpec */
    char *source_name, *target_name;
    RelocationStage stage;
    uint64_t cpus, memory_mib, disk_mib; /* that are kept for it on the target */
    usec_t drain_usec;
    bool may_go_cold, is_for_drain;
    bool resumes;      /* it was running, and is to run again */
    char *cold_reason; /* "" if its processes go along */
    char *error;       /* "" unless it has failed */
    uint64_t copied_bytes;
    usec_t started_usec, ended_usec;

    Node *source, *target;
    bool counts_as_under_way;
    RelocationStage counted_stage; /* in those nodes' totals */
    bool is_stalled;               /* it is landing on a node that is not in touch, and keeps nobody waiting */
    bool counts_as_departure;
    bool is_source_ready, is_target_ready;
    usec_t copied_usec;   /* monotonic: when the source was first ready; else 0 */
    usec_t progress_usec; /* the same: when its stage or its count of bytes last changed */
    char *detail;         /* what a node waits for; may be NULL */

    RelocationStage ordered_stage; /* of which its nodes were last told */
    usec_t ordered_usec;
} Relocation;

extern const char *const relocation_stage_names[];
extern const RecordType relocation_record;

/* The one that is to delete its copy. */
static inline Node *relocation_leftover_node(const Relocation *relocation) {
    return relocation->error[0] == '\0' ? relocation->source : relocation->target;
}

/* It is from a backup, and only its nodes know what became of it. */
static inline bool relocation_is_unconfirmed(const Relocation *relocation) {
    return node_owes_inventory(relocation->source) || node_owes_inventory(relocation->target);
}
