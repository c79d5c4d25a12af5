/* What a sandbox has claimed of its tenant's budget. This is pure. Claim in link.proto explains the exchange. */
#pragma once

#include "node-agent/gateway/broker/budget.h"

/* A request that has had to wait this long for the tenant's budget is refused for now. */
#define CLAIM_PATIENCE_USEC (30 * USEC_PER_SEC)

typedef struct TenantClaim {
    uint64_t id; /* 0 until the first */
    Cost asked, least;
    Cost usable; /* what the sandbox's spend may come to; COST_MAX where its tenant has no limit */
    Cost most;   /* as of the answer */
    bool is_answered, is_holding;
    usec_t since_usec; /* it was made, or answered */
} TenantClaim;

/* `offer` is NULL if the tenant has no budget. */
void claim_take_offer(TenantClaim *claim, const Claim *offer, usec_t now);

/* Whether `cost` fits on top of what `budget` has spent and set aside. For AFFORDABLE_IF_OTHERS_SETTLE_LOW it may have
 * made a new claim, which the caller sends. */
Affordability claim_check(TenantClaim *claim, Budget *budget, const Cost *cost, usec_t now, CostKind *ret_kind);

/* Makes a claim for no more than is spent and set aside. False if there is nothing to give back. */
bool claim_give_back(TenantClaim *claim, const Budget *budget, usec_t now);
