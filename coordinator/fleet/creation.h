/* Making a sandbox. */
#pragma once

#include "coordinator/access/caller.h"
#include "coordinator/fleet/workload.h"

typedef struct SandboxRequest {
    const char *name;   /* NULL to make one up */
    const char *tenant; /* NULL for the caller's own */
    const char *image, *channel;
    const char *policy; /* NULL for the default, if there is one */
    MachineSettings machine;
    json_t *labels, *metadata, *network; /* each may be NULL */
    WorkloadRequest workload;
    usec_t idle_usec; /* 0 for no pause */
    bool is_cold;
    usec_t lifetime_usec; /* 0 for no end */
    Expiry expiry;
    usec_t wake_usec;
    PortAccess ports;
    const char *port_host;
    Vector secrets; /* their names */
    Cost budget, task_budget;

    const char *node; /* NULL for any */
    uint64_t drill;   /* that makes it, or 0 */
} SandboxRequest;

/* One with every default. */
SandboxRequest sandbox_request_defaults(void);

/* 1 if it is new, and 0 if the same owner has asked for exactly this before. */
int sandbox_create(Fleet *fleet, const Caller *caller, const SandboxRequest *request, Sandbox **ret, Error *error);

typedef struct ForkRequest {
    const char *name;     /* NULL to make one up */
    usec_t lifetime_usec; /* 0 to end when the original does */
    Cost budget, task_budget;
} ForkRequest;

/* A new sandbox with the original's settings, and a copy of its disk and its processes. It is on the same node, and
 * has spent nothing. */
int sandbox_fork(Fleet *fleet, const Caller *caller, const Sandbox *original, const ForkRequest *request, Sandbox **ret,
                 Error *error);

/* A record that is not in the fleet yet, and has no profile and no order. */
Sandbox *sandbox_make_record(const char *id, const char *name, const Node *node, usec_t now);
