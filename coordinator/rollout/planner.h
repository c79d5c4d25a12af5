/* The next step of a rollout: a pure function of what the nodes have reported, and the time.
 *
 * It remembers only its wave and its soak. Who has moved is counted afresh each time, from reports and
 * never from orders, so it resumes after any pause or crash and takes in sandboxes that came or went.
 *
 * After the last wave's soak comes the tail, which waits for whoever was out of reach. A rollback is all tail. */
#pragma once

#include "coordinator/model/rollout.h"
#include "lib/base/error.h"

/* After this long, the nodes that have the kernel no longer wait for those that are still fetching it. */
#define STAGING_PATIENCE_USEC USEC_PER_MINUTE

typedef enum Staging {
    STAGING_FETCHING,
    STAGING_READY,
    STAGING_REFUSED
} Staging;

typedef struct PlanNode {
    const char *name;
    bool is_silent;
    Staging staging;
    const char *error;
    uint64_t slots; /* taken, by any rollout */
} PlanNode;

typedef enum MemberState {
    MEMBER_BEHIND,
    MEMBER_MOVING,     /* it holds a slot */
    MEMBER_ON_ITS_OWN, /* its owner is stopping it, or rebooting it onto the target */
    MEMBER_ARRIVED,
    MEMBER_AILING, /* arrived, and failed its probe */
    MEMBER_FAILED, /* and may be tried again */
    MEMBER_GIVEN_UP,
    MEMBER_STATE_COUNT,
} MemberState;

#define MEMBERS_WAITING (BIT(MEMBER_BEHIND) | BIT(MEMBER_FAILED))
#define NO_GROUP SIZE_MAX

/* A sandbox that the rollout is about. */
typedef struct Member {
    const char *name;
    size_t node, group;
    MemberState state;
    bool is_busy, is_unhealthy;
    uint16_t count; /* itself, and those like it on its node that are not listed */
    const char *detail;
    void *userdata;
} Member;

typedef struct FleetView {
    PlanNode *nodes;
    size_t node_count;
    Member *members;
    size_t member_count;
    uint64_t *group_slots;
    size_t group_count;

    uint64_t total;                /* that the members count for */
    uint64_t others, others_tried; /* of those, the ones that are not the worst owner's */
    uint64_t slots, running;       /* in the whole fleet */
    size_t nodes_max;              /* that one plan may give orders to; 0 for any number */
    usec_t now, began_usec;        /* monotonic */
    usec_t window_usec;            /* when the next opens, by the calendar; 0 while one is open */
} FleetView;

typedef struct Plan {
    RolloutState state; /* HALTED leaves it to the caller whether to roll back */
    uint64_t wave;
    usec_t soak_ends_usec; /* monotonic; 0 unless it is soaking */
    uint64_t moved, left_behind;
    bool blames_kernel;
    char detail[ERROR_MESSAGE_SIZE]; /* "" while it soaks */
    Vector moves;                    /* of Member */
} Plan;

Plan rollout_plan(const Rollout *rollout, const FleetView *view);

/* Those that are behind, in the order in which they would move if nothing stood in their way. */
Vector rollout_order(const FleetView *view);

void plan_done(Plan *plan);
