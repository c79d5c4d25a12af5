/* A rollout that is asked for: which CVEs it would close and open, and whether it may start. */
#pragma once

#include "coordinator/access/call.h"
#include "coordinator/advisor/advisor.h"
#include "coordinator/coverage/census.h"

typedef struct RolloutRequest {
    Rollout terms;      /* as rollout_draft() gives them, and changed by the caller; its texts are borrowed */
    const char *kernel; /* NULL to keep each sandbox's */
    bool may_retry;     /* a kernel that an earlier rollout found bad */
    bool only_plans;
} RolloutRequest;

typedef struct Proposal {
    Rollout *rollout;
    json_t *closes, *opens; /* lists of verdicts; NULL if those are unknown */
    json_t *warnings;
    const char *refusal; /* why a plan could not start, or NULL */
} Proposal;

/* The outcome is a Proposal. The request need not outlast this function. */
int rollout_propose(const Census *census, Advisor *advisor, const RolloutRequest *request, PendingCall *call);
