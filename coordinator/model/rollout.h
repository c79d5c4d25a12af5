/* A rollout: its terms, and how far it has got. */
#pragma once

#include "coordinator/model/attribute.h"
#include "coordinator/model/milestone.h"
#include "lib/base/clock.h"
#include "lib/base/map.h"

typedef enum RolloutState {
    ROLLOUT_STAGING,
    ROLLOUT_MOVING,
    ROLLOUT_ROLLING_BACK,
    ROLLOUT_DONE,
    ROLLOUT_HALTED,
    ROLLOUT_ABORTED,
    ROLLOUT_SUPERSEDED,
    ROLLOUT_ROLLED_BACK,
} RolloutState;

static inline bool rollout_state_is_final(RolloutState state) {
    return state > ROLLOUT_ROLLING_BACK;
}

typedef struct Rollout {
    uint64_t id;
    char *channel, *from_kernel, *to_kernel;
    char *author;
    bool is_for_vmm;    /* it also moves those whose VMM or refit-init is not their node's newest */
    bool keeps_kernels; /* and only those, each onto the kernel that it has */

    /* Its terms. See shares.h and windows.h for the texts. */
    char *waves, *max_unavailable, *max_failures, *windows;
    uint64_t max_per_node, max_per_group;
    char *group_label;
    usec_t soak_usec, drain_usec, health_timeout_usec;
    bool is_emergency, rolls_back;
    bool is_cold;    /* it carries no processes */
    bool may_reopen; /* it also moves those that are on a newer kernel */

    RolloutState state;
    bool is_paused, condemns_kernel;
    bool has_soaked; /* in every wave, so that nothing counts against it any more */
    uint64_t wave;
    usec_t soak_until_usec; /* 0 unless it is soaking */
    uint64_t moved, total, tried, failures, left_behind;
    uint64_t carried, went_cold, lost_processes; /* of its moves, those back too */
    char *detail;                                /* what it waits for, or why it ended */
    char *last_failure;
    char *blamed_owners;  /* of sandboxes that it did not move itself, with commas between */
    char *cause;          /* of its rollback */
    char *owner_failures; /* a JSON object: how many of the failures are each owner's */
    char *worst_owner;    /* the one with the most, or "" */
    uint64_t worst_owner_failures;
    usec_t move_usec; /* a running mean */
    usec_t started_usec, ended_usec, reached_usec[MILESTONE_COUNT];
    uint64_t last_sandbox_number; /* at its start; the clock cannot say which came later, as it may be set */

    usec_t began_usec, soak_ends_usec; /* monotonic */
    Vector surveys;                    /* what survey.c remembers of each node, */
    Map groups;                        /* and of each value of the label. Each item is one allocation. */
} Rollout;

static inline const char *rollout_target(const Rollout *rollout) {
    return rollout->state == ROLLOUT_ROLLING_BACK ? rollout->from_kernel : rollout->to_kernel;
}

/* As the API and the store name them. Each list ends with NULL. */
extern const char *const rollout_state_names[];

extern const RecordType rollout_record;
