/* What each sandbox should be doing, and what its node says that it is. */
#pragma once

#include "coordinator/fleet/fleet.h"

#define DEFAULT_DRAIN_USEC (5 * USEC_PER_MINUTE)

typedef struct SandboxRequest {
    const char *name; /* NULL to make one up */
    const char *owner, *image, *channel, *labels;
    uint64_t cpus, memory_mib, disk_mib;
    const char *workload; /* may be NULL */
    usec_t lifetime_usec; /* 0 for no end */
    const char *policy;   /* NULL for the default, if there is one */
    const char *secrets;  /* as a Sandbox has them; may be NULL */
    Cost budget, task_budget;
    const char *node; /* NULL for any */
    uint64_t drill;
} SandboxRequest;

/* 1 if it is new, and 0 if the same owner has asked for exactly this before. */
int sandbox_create(Fleet *fleet, const SandboxRequest *request, Clock now, Sandbox **ret, Error *error);

typedef struct Order {
    const char *kernel;
    usec_t drain_usec;
    bool needs_clearance;
} Order;

/* Asks for one boot of the kernel. */
void sandbox_order_move(Fleet *fleet, Sandbox *sandbox, const Order *order);

/* What its last order is for, in words for its owner. */
char *sandbox_describe_order(const Fleet *fleet, const Sandbox *sandbox);

/* Fails for one that is being removed, is in quarantine or is unconfirmed, as each change below does. */
int sandbox_check_changeable(const Sandbox *sandbox, Error *error);

/* A start of one that runs changes nothing. kernel-choice.h says which kernel both boot. */
int sandbox_start(Fleet *fleet, Sandbox *sandbox, Error *error);
int sandbox_reboot(Fleet *fleet, Sandbox *sandbox, Error *error);
int sandbox_stop(Fleet *fleet, Sandbox *sandbox, Error *error);

/* The record stays until its node has deleted the disk. */
int sandbox_remove(Fleet *fleet, Sandbox *sandbox, Error *error);

/* One that runs another kernel than that channel's is moved to it. An older kernel needs `may_reopen`. */
int sandbox_set_channel(Fleet *fleet, Sandbox *sandbox, const char *name, bool may_reopen, Error *error);

/* From now. 0 for no end. */
void sandbox_set_lifetime(Fleet *fleet, Sandbox *sandbox, usec_t lifetime, usec_t now);

/* From now. 0 ends the hold. */
void sandbox_hold(Fleet *fleet, Sandbox *sandbox, usec_t duration, usec_t now);

/* Removes those whose time to live is over, and ends the holds that are. */
void sandboxes_expire(Fleet *fleet, usec_t now);

/* Its record is from a backup and may be out of date, so its node is given no order for it. See recovery.h. */
bool sandbox_is_unconfirmed(const Sandbox *sandbox);

bool sandbox_move_is_pending(const Sandbox *sandbox);

/* Whether it runs that kernel, or may until its node reports it at rest. */
bool sandbox_may_run(const Sandbox *sandbox, const char *kernel);

/* Whether its VM was made from the VMM and the refit-init that its node has now. */
bool sandbox_has_newest_vmm(const Sandbox *sandbox, const Node *node);

bool sandbox_has_expired(const Sandbox *sandbox, usec_t now);

/* Its reported state, brought in line with an order that the node has not acted on yet. */
SandboxReport__State sandbox_state(const Sandbox *sandbox);

/* It points into the sandbox. */
SandboxSpec sandbox_spec(const Sandbox *sandbox);
