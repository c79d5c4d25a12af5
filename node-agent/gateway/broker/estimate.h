/* The most that a request to a model can cost, from its body. This is pure, and what it reads is hostile. */
#pragma once

#include "node-agent/gateway/broker/usage.h"

typedef struct Estimate {
    const Price *price;
    uint64_t input_money, output_money;
    uint64_t further_money; /* for compaction and fallbacks, which pass through a model again */
} Estimate;

/* -ENOTSUP, saying why, if no bound can be set on it. */
int estimate_request(Style style, const Terms *terms, const char *body, size_t size, Estimate *ret, Error *error);

uint64_t estimate_total(const Estimate *estimate);

/* For a request whose body was not read: a token for each byte, both ways. `price` may be NULL. */
Estimate estimate_from_sizes(Style style, const Terms *terms, const Price *price, uint64_t input_bytes,
                             uint64_t output_bytes);
