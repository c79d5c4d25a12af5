/* The next step of a rollout: a pure function of what the nodes have reported, and the time.
 *
 * It remembers only its wave and its soak. Who has moved is counted afresh each time, from reports and
 * never from orders, so it resumes after any pause or crash and takes in sandboxes that came or went. */
#pragma once

#include "common/error.h"
#include "coordinator/fleet/model.h"

#define DEFAULT_WAVES "1,10%,50%,100%"
#define WAVES_MAX 20

/* After this long, the nodes that have the kernel no longer wait for those that are still fetching it. */
#define STAGING_PATIENCE_USEC USEC_PER_MINUTE

/* How many sandboxes are on the target by the end of a wave. */
typedef struct Wave {
    uint64_t amount;
    bool is_percent;
} Wave;

typedef struct Waves {
    Wave items[WAVES_MAX];
    size_t count;
} Waves;

/* Adds a last wave of 100% where that is missing. */
int waves_parse(const char *text, Waves *ret, Error *error);

typedef enum Staging {
    STAGING_FETCHING,
    STAGING_READY,
    STAGING_REFUSED
} Staging;

typedef struct PlanNode {
    const char *name;
    bool silent;
    Staging staging;
    const char *error;
} PlanNode;

typedef enum Standing {
    MEMBER_BEHIND,
    MEMBER_MOVING,
    MEMBER_ARRIVED,
    MEMBER_FAILED
} Standing;

/* A sandbox on the channel that runs, or is meant to. */
typedef struct Member {
    const char *name;
    size_t node;
    Standing standing;
    const char *detail;
    void *userdata;
} Member;

typedef struct Situation {
    PlanNode *nodes;
    size_t node_count;
    Member *members;
    size_t member_count;
    usec_t now;
} Situation;

typedef struct Plan {
    RolloutState state;
    uint64_t wave;
    usec_t soak_until_usec;
    uint64_t moved;
    char detail[ERROR_MESSAGE_SIZE];
    Vector moves; /* of Member */
} Plan;

Plan rollout_plan(const Rollout *rollout, const Situation *situation);
void plan_done(Plan *plan);
