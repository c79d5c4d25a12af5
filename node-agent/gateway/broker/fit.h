/* Lowers a request's limits until the most that it can cost is within what is left. This is pure.
 *
 * Agents ask for far more output than they use. Refusing them for that would leave much of a budget unspent. */
#pragma once

#include "lib/base/buffer.h"
#include "node-agent/gateway/broker/estimate.h"

/* Less room for an answer than this is of no use. */
#define OUTPUT_TOKENS_MIN 256

/* Changes `body` and `estimate`, or gives false and changes nothing. `counted` is as estimate.h has it. */
bool fit_request(Style style, const Terms *terms, Buffer *body, uint64_t counted, uint64_t money, Estimate *estimate);
