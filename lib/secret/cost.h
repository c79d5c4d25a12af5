/* What a budget limits, and a sandbox spends. */
#pragma once

#include "lib/base/schema.h"
#include "proto/link.pb-c.h"

typedef enum CostKind {
    COST_REQUESTS,
    COST_BYTES,
    COST_MONEY, /* in billionths of the unit that prices are in */
    COST_KIND_COUNT,
} CostKind;

extern const char *const cost_names[COST_KIND_COUNT + 1];

/* No amount is more, so two can be added. In a budget it stands for no limit. */
#define COST_MAX (UINT64_C(1) << 62)

typedef struct Cost {
    uint64_t of[COST_KIND_COUNT];
} Cost;

#define COST_FOREACH(kind) for (CostKind kind = 0; kind < COST_KIND_COUNT; kind++)
#define NO_BUDGET ((Cost){.of[COST_REQUESTS] = COST_MAX, .of[COST_BYTES] = COST_MAX, .of[COST_MONEY] = COST_MAX})

static inline bool cost_equal(const Cost *a, const Cost *b) {
    return memcmp(a, b, sizeof(Cost)) == 0;
}

/* NULL is nothing. */
Cost cost_from_message(const Spend *message);
Spend cost_to_message(const Cost *cost);

/* Changes the limits that `object` names. One that is null is lifted. `name` is how errors refer to it. */
int budget_read(const char *name, json_t *object, Cost *budget, Error *error);

/* COST_MAX becomes null. */
json_t *cost_describe(const Cost *cost);
json_t *spent_describe(const Cost *spent, bool is_estimate);
