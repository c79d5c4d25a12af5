#include "node-agent/gateway/broker/budget.h"

#define BLOCKS_PER_LIMIT 100

Budget budget_resume(const Cost *ceiling) {
    return (Budget){.spent = *ceiling, .saved = *ceiling, .saving = *ceiling};
}

Affordability budget_check_under(Budget *budget, const Cost *limits, const Cost *cost, CostKind *ret_kind) {
    Affordability result = AFFORDABLE;

    COST_FOREACH(kind) {
        uint64_t limit = limits->of[kind], alone = budget->spent.of[kind] + cost->of[kind];
        uint64_t needed = alone + budget->reserved.of[kind];

        if (limit == COST_MAX || cost->of[kind] == 0)
            continue;
        if (alone > limit) {
            *ret_kind = kind;
            return UNAFFORDABLE;
        }

        if (needed > limit)
            result = AFFORDABLE_IF_OTHERS_SETTLE_LOW;
        else if (needed > budget->saved.of[kind]) {
            budget->wanted.of[kind] = MAX(budget->wanted.of[kind], MIN(needed + limit / BLOCKS_PER_LIMIT, limit));
            result = MAX(result, AFFORDABLE_ONCE_SAVED);
        }
    }
    return result;
}

Affordability budget_check(Budget *budget, const Cost *cost, CostKind *ret_kind) {
    return budget_check_under(budget, &budget->limit, cost, ret_kind);
}

void budget_reserve(Budget *budget, const Cost *cost) {
    COST_FOREACH(kind)
        budget->reserved.of[kind] += cost->of[kind];
}

void budget_settle(Budget *budget, const Cost *reserved, const Cost *spent) {
    COST_FOREACH(kind) {
        budget->reserved.of[kind] -= reserved->of[kind];
        budget->spent.of[kind] = MIN(budget->spent.of[kind] + spent->of[kind], COST_MAX - 1);
    }
}

/* A lower ceiling applies at once, because it may reach the disk at any moment. */
Cost budget_start_saving(Budget *budget) {
    COST_FOREACH(kind) {
        budget->saving.of[kind] = MAX(budget->spent.of[kind] + budget->reserved.of[kind], budget->wanted.of[kind]);
        budget->saved.of[kind] = MIN(budget->saved.of[kind], budget->saving.of[kind]);
    }
    return budget->saving;
}

void budget_finish_saving(Budget *budget) {
    budget->saved = budget->saving;
}
