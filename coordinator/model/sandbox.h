/* A sandbox. It is made of parts, each with a header of its own and one module that writes it. All others only read. */
#pragma once

#include "coordinator/model/policy.h"
#include "coordinator/model/sandbox-order.h"
#include "coordinator/model/sandbox-placement.h"
#include "coordinator/model/sandbox-progress.h"
#include "coordinator/model/sandbox-quarantine.h"
#include "coordinator/model/sandbox-reported.h"
#include "coordinator/model/sandbox-settings.h"
#include "coordinator/model/sandbox-signs.h"
#include "coordinator/model/sandbox-spend.h"

/* There may be a million, so each byte here is a megabyte. */
typedef struct Sandbox {
    uint64_t number; /* its row; those of an age lie together, and rollouts move them together */
    char *name;
    usec_t created_usec;
    uint32_t drill; /* the drill that made it, or 0 */
    char id[ID_LENGTH + 1];
    bool counts_as_running, counts_as_failed; /* in the fleet's totals; not stored */

    SandboxSettings settings;
    SandboxPlacement placement;
    SandboxOrder order;
    SandboxProgress progress;
    SandboxReported reported;

    /* NULL for most sandboxes. */
    SandboxQuarantine *quarantine;
    SandboxSpend *spend;
    SandboxSigns *signs;

    /* Each of these is derived from the rest, by the module that is named. */
    const StoredPolicy *narrowed_policy; /* fleet/containment.c; NULL unless it is contained */
    struct Cohort *cohort;               /* coverage/census.c */
    const char *counted_secrets;         /* secrets/holdings.c; NULL for none */
    uint64_t spec_hash;                  /* link/updates.c */
    uint32_t traffic_count;              /* model/fleet.c */
} Sandbox;

/* As the API and the store name them. Each list ends with NULL. */
extern const char *const sandbox_state_names[];
extern const char *const health_names[];

extern const RecordType sandbox_record;

static inline const char *sandbox_owner(const Sandbox *sandbox) {
    return sandbox->settings.profile->owner;
}

static inline const char *sandbox_channel(const Sandbox *sandbox) {
    return sandbox->settings.profile->channel;
}

/* The incident under which it is in quarantine, or 0. */
static inline uint32_t sandbox_incident(const Sandbox *sandbox) {
    return sandbox->quarantine ? sandbox->quarantine->incident : 0;
}

static inline bool sandbox_in_quarantine(const Sandbox *sandbox) {
    return sandbox_incident(sandbox) > 0;
}

/* Its reported state, brought in line with an order that the node has not acted on yet. */
SandboxReport__State sandbox_state(const Sandbox *sandbox);

bool sandbox_move_is_pending(const Sandbox *sandbox);

/* Whether it runs that kernel, or may until its node reports it at rest. */
bool sandbox_may_run(const Sandbox *sandbox, const char *kernel);

bool sandbox_has_expired(const Sandbox *sandbox, usec_t now);

/* Its record is from a backup and may be out of date, so its node is given no order for it. See incident/recovery.h. */
bool sandbox_is_unconfirmed(const Sandbox *sandbox);

/* Whether its VM was made from the VMM and the refit-init that its node has now. */
bool sandbox_has_newest_vmm(const Sandbox *sandbox, const Node *node);
