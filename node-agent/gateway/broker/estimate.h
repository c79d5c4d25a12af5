/* The most that a request to a model can cost, from its body. This is pure, and what it reads is hostile. */
#pragma once

#include "node-agent/gateway/broker/model-request.h"
#include "node-agent/gateway/broker/usage.h"

typedef struct Estimate {
    const Price *price;
    uint64_t input_money, output_money;
    uint64_t further_money; /* for compaction, fallbacks and searches, which pass through a model again */

    uint64_t output_tokens; /* that `output_money` is for */
    bool stops_when_closed; /* it is one stream, which its provider ends when the connection does */
    bool can_be_counted;    /* the provider's count of its input is a bound on that, and may be a lower one */
} Estimate;

/* -ENOTSUP, saying why, if no bound can be set on it. `counted` is the provider's count of its input, or 0. */
int estimate_request(Style style, const Terms *terms, const char *body, size_t size, uint64_t counted, Estimate *ret,
                     Error *error);

/* The same for one that has been read, from a body of this size. */
int estimate_read_request(Style style, const Terms *terms, const ModelRequest *request, size_t size, uint64_t counted,
                          Estimate *ret, Error *error);

uint64_t estimate_total(const Estimate *estimate);

/* For a request whose body was not read: a token for each byte, both ways. `price` may be NULL. */
Estimate estimate_from_sizes(Style style, const Terms *terms, const Price *price, uint64_t input_bytes,
                             uint64_t output_bytes);
