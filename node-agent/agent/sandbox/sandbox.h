/* One sandbox: observes it, asks step.h what to do, and does that. */
#pragma once

#include "node-agent/agent/sandbox/host.h"
#include "node-agent/agent/sandbox/step.h"

typedef struct Sandbox {
    Host *host;
    Spec desired;        /* the last order that was understood */
    char *order_problem; /* why a later one was not; else NULL */
    Journal journal;
    usec_t phase_since_usec;
    usec_t clearance_until_usec;
    Id cut_off; /* the last holder that was still busy at a drain's deadline */

    Vm *holder, *waiting;
    Digest waiting_kernel;

    bool busy;          /* a worker has its journal or its disk */
    usec_t retry_usec;  /* after a worker failed */
    char *disk_failure; /* why its disk could not be made for this move */
    char detail[REASON_SIZE];

    /* Its parts of the heartbeat's digests. 0 while the coordinator has not named it. */
    uint64_t desired_hash, reported_hash;
    bool is_awake; /* it is on the reconciler's list */
} Sandbox;

/* Claims the journal's holder from the adopted VMs. */
Sandbox *sandbox_new(Host *host, const Journal *journal);

/* A placeholder stands for a sandbox whose only orders were not understood. It is reported, and has nothing on disk. */
Sandbox *sandbox_new_placeholder(Host *host, const char *id);
bool sandbox_is_placeholder(const Sandbox *sandbox);

void sandbox_take_order(Sandbox *sandbox, const Spec *ordered, const char *workload);

/* The sandbox goes on under its last order, and reports `reason`. Only a quarantine still takes effect. */
void sandbox_refuse_order(Sandbox *sandbox, bool quarantined, const char *reason);

/* Takes every step that can be taken now. */
void sandbox_advance(Sandbox *sandbox);

/* Whether it has a second VM or has begun to drain, and so will soon give memory back. */
bool sandbox_is_swapping(const Sandbox *sandbox);

/* Whether it waits for nothing, so that only an order or a change to its VM can give it a step to take. */
bool sandbox_is_at_rest(const Sandbox *sandbox);

/* True from the order to quarantine it until its frozen VM is gone. */
bool sandbox_is_quarantined(const Sandbox *sandbox);

/* It points into the sandbox. */
SandboxReport sandbox_report(const Sandbox *sandbox);

/* Whether `boot` is the id of its holder, and that VM takes tasks now. */
bool sandbox_takes_tasks(const Sandbox *sandbox, const char *boot);

/* Only for one that has been removed, or a placeholder. */
void sandbox_free(Sandbox *sandbox);
