#include "node-agent/gateway/broker/budget.h"

#define BLOCKS_PER_LIMIT 100

Purse purse_resume(const Cost *ceiling) {
    return (Purse){.spent = *ceiling, .saved = *ceiling, .saving = *ceiling};
}

Affordability purse_check(Purse *purse, const Cost *cost, CostKind *ret_kind) {
    Affordability result = AFFORDABLE;

    COST_FOREACH(kind) {
        uint64_t limit = purse->limit.of[kind], alone = purse->spent.of[kind] + cost->of[kind];
        uint64_t needed = alone + purse->reserved.of[kind];

        if (limit == COST_MAX || cost->of[kind] == 0)
            continue;
        if (alone > limit) {
            *ret_kind = kind;
            return UNAFFORDABLE;
        }

        if (needed > limit)
            result = AFFORDABLE_IF_OTHERS_SETTLE_LOW;
        else if (needed > purse->saved.of[kind]) {
            purse->wanted.of[kind] = MAX(purse->wanted.of[kind], MIN(needed + limit / BLOCKS_PER_LIMIT, limit));
            result = MAX(result, AFFORDABLE_ONCE_SAVED);
        }
    }
    return result;
}

void purse_reserve(Purse *purse, const Cost *cost) {
    COST_FOREACH(kind)
        purse->reserved.of[kind] += cost->of[kind];
}

void purse_settle(Purse *purse, const Cost *reserved, const Cost *spent) {
    COST_FOREACH(kind) {
        purse->reserved.of[kind] -= reserved->of[kind];
        purse->spent.of[kind] = MIN(purse->spent.of[kind] + spent->of[kind], COST_MAX - 1);
    }
}

/* A lower ceiling binds from now, because it may reach the disk at any moment. */
Cost purse_start_saving(Purse *purse) {
    COST_FOREACH(kind) {
        purse->saving.of[kind] = MAX(purse->spent.of[kind] + purse->reserved.of[kind], purse->wanted.of[kind]);
        purse->saved.of[kind] = MIN(purse->saved.of[kind], purse->saving.of[kind]);
    }
    return purse->saving;
}

void purse_finish_saving(Purse *purse) {
    purse->saved = purse->saving;
}
