/* A fleet in one process, driven by a seed. The coordinator's rollout code and the agent's state machine are the real
 * ones. The clock, the VMs and the link between them are simulated. */
#pragma once

#include "node-agent/agent/sandbox/step.h"

#define STEP_USEC (4 * USEC_PER_SEC)
#define SIM_NODES_MAX 6
#define SIM_SANDBOXES_MAX 32
#define SIM_KERNELS 3
#define SIM_GROUPS 3

/* Kernel 0 is the old one, and the only one that is exposed. */
typedef enum Flaw {
    FLAW_NONE,
    FLAW_CANNOT_BOOT,
    FLAW_CANNOT_MOUNT,
    FLAW_CANNOT_RESTORE,
    FLAW_UNHEALTHY,
    FLAW_CRASHES,
    FLAW_COUNT
} Flaw;

typedef struct SimVm {
    VmState state;
    int kernel;
    Id id;
    usec_t since_usec;
    bool has_restored;
} SimVm;

/* One node's copy of a sandbox. In a relocation there are two. */
typedef struct SimSandbox {
    /* What it is like. */
    Id id; /* empty once the copy has been discarded */
    size_t node, group;
    bool has_probe, is_busy, is_deaf, is_hostile, cannot_be_saved;

    /* On its node. */
    bool is_known;
    Spec desired;
    Journal journal;
    SimVm holder, waiting;
    uint64_t checkpoint; /* on its disk, and not used yet */
    uint64_t writes;     /* to its disk, since the sandbox was made */
    usec_t phase_since_usec, clearance_until_usec;
    uint64_t gives_up, discards;
    DiskCopy copy;

    /* For the checks. */
    bool is_disrupted; /* a rollout has begun to drain or to save it, and it is not back yet */
    bool was_stranded; /* its agent was down in the middle of that */
    bool was_hurt;
    unsigned drains;
} SimSandbox;

typedef struct SimNode {
    usec_t clock_offset_usec;
    usec_t down_until_usec, cut_off_until_usec, fetched_usec;
    unsigned boots;
    uint64_t generation;
} SimNode;

typedef struct Message {
    size_t node;
    bool is_for_node;
    usec_t due_usec;
    uint64_t number; /* a generation, or a sequence */
    unsigned boots;  /* a connection does not outlast its host */
    Buffer bytes;
} Message;

typedef struct Sim {
    uint64_t seed, random;
    usec_t now;
    bool has_faults, traces;

    Digest kernels[SIM_KERNELS];
    Flaw flaws[SIM_KERNELS];
    SimNode nodes[SIM_NODES_MAX];
    SimSandbox sandboxes[SIM_SANDBOXES_MAX];
    size_t node_count, sandbox_count, arrivals; /* the last are copies that a relocation made */

    Vector messages;
    uint64_t sent;
} Sim;

/* From 0 to below `bound`. */
uint64_t sim_random(Sim *sim, uint64_t bound);

static inline bool one_in(Sim *sim, uint64_t odds) {
    return sim_random(sim, odds) == 0;
}

void sim_trace(const Sim *sim, const char *format, ...) _printf_(2, 3);
_Noreturn void sim_fail(const Sim *sim, const char *format, ...) _printf_(2, 3);

int sim_kernel(const Sim *sim, const char *digest);

/* It may be lost, repeated or late. */
void link_send(Sim *sim, size_t node, bool is_for_node, const void *contents);
void link_deliver(Sim *sim, bool to_nodes, void (*take)(Sim *sim, const Message *message));
void link_done(Sim *sim);

bool vm_is_alive(const SimVm *vm);
void nodes_step(Sim *sim);
void node_crash_agent(Sim *sim, size_t node, usec_t duration);
void node_crash_host(Sim *sim, size_t node, usec_t duration);

/* NULL if that node has none. */
SimSandbox *find_copy(Sim *sim, const char *id, size_t node);

/* The agent's part in a fork and in a relocation. Disks are copied at once. */
void fork_copy_disk(Sim *sim, SimSandbox *fork);
void relocation_follow_order(Sim *sim, size_t node, const RelocationOrder *order);
