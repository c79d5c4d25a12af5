/* A cgroup for each VMM, which limits its memory, CPU time and threads.
 *
 * Under v2 they are in the subtree that systemd delegates to refit-vms.service, so that stopping the agent's own unit
 * stops no VM. Where that unit does not run, they are in a top-level group. Under v1 they are children of the agent's
 * groups. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

typedef struct Limits {
    uint64_t memory_bytes;
    uint64_t cpu_percent; /* of one core */
    uint64_t threads;
} Limits;

/* Fails, saying what to do, if this host will not give the agent such groups. */
int cgroup_prepare(Error *error);

/* The group's paths are written to the VM's `folder` first, so that a crash leaks none. */
int cgroup_confine(const char *folder, pid_t pid, const Limits *limits, Error *error);

/* -EBUSY while the kernel has not let go of the process yet. */
int cgroup_remove(const char *folder, Error *error);

/* Does nothing under cgroup v1, or for a VM that has no group. */
int cgroup_freeze(const char *folder, Error *error);
