/* A sandbox. It is made of parts, each with a header of its own and one module that writes it. All others only read. */
#pragma once

#include "coordinator/model/policy.h"
#include "coordinator/model/relocation.h"
#include "coordinator/model/sandbox-order.h"
#include "coordinator/model/sandbox-placement.h"
#include "coordinator/model/sandbox-progress.h"
#include "coordinator/model/sandbox-quarantine.h"
#include "coordinator/model/sandbox-reported.h"
#include "coordinator/model/sandbox-settings.h"
#include "coordinator/model/sandbox-signs.h"
#include "coordinator/model/sandbox-spend.h"

#define SANDBOX_STATE_COUNT (SANDBOX_REPORT__STATE__PAUSED + 1)

/* What a rollout's survey last made of a sandbox, so that it need read no more of one that has not changed. */
typedef struct SurveyMemo {
    uint32_t rollout; /* 0 if there is none */
    uint8_t state;
    bool is_member : 1, is_busy : 1, is_unhealthy : 1, is_to_run : 1, is_others : 1, was_tried : 1;
} SurveyMemo;

/* There may be a million, so each byte here is a megabyte. */
typedef struct Sandbox {
    uint64_t number; /* its row; those of an age lie together, and rollouts move them together */
    char *name;      /* its full name */
    usec_t created_usec;
    uint32_t drill; /* the drill that made it, or 0 */
    char id[ID_LENGTH + 1];

    /* How it counts in the totals; not stored. */
    uint8_t counted_state;
    bool counts_as_running : 1, counts_as_not_answering : 1, counts_as_taking_room : 1, counts_as_changing : 1;
    uint16_t counted_kernel; /* in its node's `by_kernel` */

    SurveyMemo memo; /* rollout/survey.c; any change to the sandbox clears it */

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
    Relocation *relocation;              /* model/indexes.c; its last, while that is remembered, or NULL */
    uint32_t traffic_count;              /* model/totals.c */
} Sandbox;

/* As the API and the store name them. Each list ends with NULL. */
extern const char *const sandbox_state_names[];
extern const char *const health_names[];
extern const char *const carry_names[];

extern const RecordType sandbox_record;

static inline const char *sandbox_owner(const Sandbox *sandbox) {
    return sandbox->settings.profile->owner;
}

/* NULL for an operator's. */
static inline Tenant *sandbox_tenant(const Sandbox *sandbox) {
    return sandbox->settings.profile->tenant;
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

static inline bool sandbox_is_relocating(const Sandbox *sandbox) {
    return sandbox->relocation && sandbox->relocation->stage < RELOCATION_CLEARING;
}

/* Its order is the relocation's, and nobody else may change that. */
static inline bool sandbox_is_in_transit(const Sandbox *sandbox) {
    return sandbox->relocation && sandbox->relocation->stage == RELOCATION_HANDING_OVER;
}

/* To its owner it still runs, though it is ordered to rest. */
static inline bool sandbox_rests_for_transit(const Sandbox *sandbox) {
    return sandbox_is_in_transit(sandbox) && sandbox->relocation->resumes;
}

/* Its reported state, brought in line with an order that the node has not acted on yet. */
SandboxReport__State sandbox_state(const Sandbox *sandbox);

bool sandbox_move_is_pending(const Sandbox *sandbox);

/* Whether it has its CPUs and memory, or is to get them. A stopped or paused one has only its disk. */
bool sandbox_takes_room(const Sandbox *sandbox);

/* Whether it runs that kernel, or may until its node reports it at rest. */
bool sandbox_may_run(const Sandbox *sandbox, const char *kernel);

/* When its time to live or its hold ends, whichever is first; UINT64_MAX if neither is to come. */
usec_t sandbox_next_expiry(const Sandbox *sandbox);

bool sandbox_has_expired(const Sandbox *sandbox, usec_t now);

/* Whether each word is a part of its full name, in any letter case, or the start of its id. */
bool sandbox_has_words(const Sandbox *sandbox, const Vector *words);

/* Its record is from a backup and may be out of date, so its node is given no order for it. See incident/recovery.h. */
bool sandbox_is_unconfirmed(const Sandbox *sandbox);

/* Whether its VM was made from the VMM and the refit-init that its node has now. */
bool sandbox_has_newest_vmm(const Sandbox *sandbox, const Node *node);
