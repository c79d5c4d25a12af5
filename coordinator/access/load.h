/* What each caller holds of the coordinator, so that none can crowd another out. All of a tenant's tokens count as one.
 *
 * A caller may hold up to its own limit of each kind, and never more than four times what is still free. So however
 * many are greedy, there is some left for one that is not. The last eighth is kept for operators. */
#pragma once

#include "coordinator/access/caller.h"

#define TASKS_IN_ALL_MAX 2048 /* that the coordinator carries itself */
#define FOLLOWERS_MAX 512
#define CALLER_CONNECTIONS_IN_ALL_MAX 5120
#define BODY_BYTES_IN_ALL_MAX (128 * MIB)

/* For one caller that is no operator. A tenant may also have two connections for each task in its quota. */
#define CALLER_FOLLOWERS_MAX 32
#define CALLER_CONNECTIONS_MAX 128
#define CALLER_BODY_BYTES_MAX (16 * MIB)
#define VIEWER_REQUESTS_PER_SECOND 200

typedef enum LoadKind {
    LOAD_COMMANDS, /* with copies, and whatever watches a detached command */
    LOAD_FORWARDS,
    LOAD_FOLLOWERS,
    LOAD_CONNECTIONS,
    LOAD_BODY_BYTES,
    LOAD_UPLOADS,
    LOAD_KIND_COUNT,
} LoadKind;

/* Some of one kind. Zeroed, it is none. */
typedef struct Slice {
    struct Load *own, *all; /* the second is NULL for what an edge carries */
    LoadKind kind;
    uint64_t amount;
} Slice;

/* Fails with -EUSERS, which also raises an alarm. */
int load_take(Fleet *fleet, const Caller *caller, LoadKind kind, uint64_t amount, Slice *ret, Error *error);
void load_give_back(Slice *slice);

/* For what an edge carries, which counts against the caller's own limit alone. */
int load_check_limit(Fleet *fleet, const Caller *caller, LoadKind kind, uint64_t amount, Error *error);
Slice load_count_at_edge(Fleet *fleet, const Caller *caller, LoadKind kind, uint64_t amount);

/* Fails with -ETOOMANYREFS. One that follows up on an earlier request may go further over the rate. */
int load_count_request(Fleet *fleet, const Caller *caller, bool is_follow_up, Error *error);

uint64_t load_held(const Fleet *fleet, const char *owner, LoadKind kind);

/* Since the coordinator started. With NULL, of all callers. */
uint64_t load_refusals(const Fleet *fleet, const char *owner);
