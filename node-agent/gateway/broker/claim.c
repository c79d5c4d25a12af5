#include "node-agent/gateway/broker/claim.h"

#include <sodium.h>

/* How long an answer stands, and how long one is waited for, before the claim is made again. */
#define ANSWER_USEC (500 * USEC_PER_MSEC)
#define UNANSWERED_USEC (3 * USEC_PER_SEC)

void claim_take_offer(TenantClaim *claim, const Claim *offer, usec_t now) {
    const Cost most = offer ? cost_from_message(offer->most) : NO_BUDGET;
    const Cost granted = cost_from_message(offer ? offer->amount : NULL);
    bool is_answer = offer && claim->id != 0 && offer->id == claim->id && !claim->is_answered;

    COST_FOREACH(kind)
        if (most.of[kind] == COST_MAX)
            claim->usable.of[kind] = COST_MAX;
        else if (is_answer)
            claim->usable.of[kind] = MIN(granted.of[kind], COST_MAX - 1);
        else if (claim->usable.of[kind] == COST_MAX)
            claim->usable.of[kind] = 0;

    if (is_answer) {
        claim->most = most;
        claim->since_usec = now;
        claim->is_answered = true;
    }
}

static void make_claim(TenantClaim *claim, const Budget *budget, const Cost *more, usec_t now) {
    COST_FOREACH(kind) {
        claim->least.of[kind] = MIN(budget->spent.of[kind] + budget->reserved.of[kind], COST_MAX - 1);
        claim->asked.of[kind] = MIN(claim->least.of[kind] + more->of[kind], COST_MAX - 1);
        if (claim->usable.of[kind] != COST_MAX)
            claim->usable.of[kind] = MIN(claim->usable.of[kind], claim->least.of[kind]);
    }

    randombytes_buf(&claim->id, sizeof(claim->id));
    claim->id = (claim->id >> 1) | 1;
    claim->since_usec = now;
    claim->is_answered = false;
    claim->is_holding = !cost_equal(&claim->asked, &budget->spent);
}

static bool was_granted(const TenantClaim *claim) {
    bool is_whole = claim->is_answered;

    COST_FOREACH(kind)
        is_whole &= claim->usable.of[kind] >= claim->asked.of[kind];
    return is_whole;
}

Affordability claim_check(TenantClaim *claim, Budget *budget, const Cost *cost, usec_t now, CostKind *ret_kind) {
    Affordability result = budget_check_under(budget, &claim->usable, cost, ret_kind);
    bool is_fresh = claim->id != 0 && now - claim->since_usec < (claim->is_answered ? ANSWER_USEC : UNANSWERED_USEC);

    if (result <= AFFORDABLE_ONCE_SAVED)
        return result;

    if (claim->is_answered && is_fresh &&
        budget_check_under(&(Budget){.spent = budget->spent}, &claim->most, cost, ret_kind) == UNAFFORDABLE)
        return UNAFFORDABLE;

    if (!is_fresh || was_granted(claim))
        make_claim(claim, budget, cost, now);
    return AFFORDABLE_IF_OTHERS_SETTLE_LOW;
}

bool claim_give_back(TenantClaim *claim, const Budget *budget, usec_t now) {
    if (!claim->is_holding)
        return false;

    make_claim(claim, budget, &(Cost){0}, now);
    return true;
}
