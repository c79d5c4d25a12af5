/* The tokens of one pass through a model, and what they cost. This is pure. */
#pragma once

#include "lib/secret/secret.h"
#include "node-agent/gateway/broker/endpoints.h"

/* No count of tokens is more, so that a few can be added. */
#define TOKENS_MAX (1000 * BILLION)

typedef struct Usage {
    uint64_t tokens[TOKEN_KIND_COUNT]; /* each token is of one kind only */
    uint64_t long_lived_writes;        /* of the cache writes, those that are kept for longer than usual */
    bool is_regional;                  /* it ran in a region that has a surcharge */
} Usage;

/* Rounded up. If `price` is NULL, it is the most that any of the terms' prices comes to. */
uint64_t usage_cost(const Usage *usage, Style style, const Terms *terms, const Price *price);

/* Stops short of COST_MAX. */
uint64_t money_add(uint64_t a, uint64_t b);
