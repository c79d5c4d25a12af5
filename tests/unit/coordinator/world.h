/* A coordinator's memory with no I/O around it, and nodes that do what the test says. */
#pragma once

#include "coordinator/access/caller.h"
#include "coordinator/coverage/census.h"
#include "coordinator/model/fleet.h"

typedef struct World {
    Fleet fleet;
    Census census;
    Vector reporting_labels;
    Clock now;
    Caller admin, owner; /* the second is a runner */
    Channel *channel;
    Tenant *tenant; /* that runner's, with no quota to speak of */
    Usage days[8];  /* what was last saved, by the day modulo 8 */
    const Kernel *old, *new;
} World;

/* Two published kernels, an image, and a channel on the old kernel. */
World *world_new(void);
void world_free(World *world);
DEFINE_CLEANUP(World *, world_free)

Kernel *world_add_kernel(World *world, const char *version);

/* Gives a runner of it. */
Caller world_add_tenant(World *world, const char *name, Tenant **ret);
/* A caller with a new join token. */
Caller world_add_join_token(World *world, uint64_t uses);
int world_join(World *world, const Caller *joiner, const char *name, const char *key, const char *hash, Node **ret);
Node *world_add_node(World *world, const char *name, uint64_t cpus, uint64_t memory_mib);
void world_report_kernel(World *world, Node *node, const Kernel *kernel, KernelReport__State state);

int world_create_sandbox(World *world, const char *name, uint64_t memory_mib, Sandbox **ret);
/* Its node says that the move ended, and on which kernel it runs. */
void world_end_move(World *world, Sandbox *sandbox, const char *kernel, const char *move_error);

/* Its node says this of its last move, with the kernel as it was. No time passes. */
void world_report(World *world, Sandbox *sandbox, SandboxReport__State state, Health health);

/* Every node but `silent` stays in touch. */
void world_pass_time(World *world, usec_t duration, const Node *silent);
