/* What a model's reply says that it cost, read as it passes: one JSON text, or server-sent events. This is pure. */
#pragma once

#include "lib/base/json-scan.h"
#include "node-agent/gateway/broker/estimate.h"

#define ITERATIONS_MAX 64
#define UNKNOWN_FIELDS_MAX 32

/* Counts as a reply gives them. */
typedef struct Counts {
    Usage usage;
    uint64_t reads_in_input, writes_in_input; /* OpenAI counts the cache's tokens as part of the input */
    uint64_t total;
    uint64_t searches;
} Counts;

/* One of several passes through a model that made one reply. */
typedef struct Iteration {
    char type[32], model[256];
    Counts counts;
} Iteration;

typedef struct Meter {
    Style style;
    bool is_stream;
    uint64_t request_bytes;

    JsonScan *scan;
    size_t column; /* in a line of a stream */
    bool line_is_other, is_garbled, event_has_choices, event_has_usage, event_has_iterations;

    /* Each report replaces the last: they are running totals. */
    char model[256];
    Counts counts;
    Iteration next_iteration, *iterations;
    size_t iteration_count;
    bool has_input, has_output, has_total, has_ended;

    uint64_t streamed_bytes; /* of the output's text */
    bool has_begun_output, has_failed;

    Vector unknown_fields; /* of its usage */
    bool has_unknown_cost; /* whatever the terms say of those */

    usec_t closed_after_usec; /* if the broker hung up on a provider that it had kept up with; else 0 */

    bool is_estimate; /* set by meter_charge(): the reply did not settle the cost */
} Meter;

void meter_feed(Meter *meter, const char *data, size_t size);

/* What the reply has not settled is charged as `worst` has it. If that is zeroed, it is estimated from the bytes that
 * passed. `is_whole` is false for a reply that was cut short. */
uint64_t meter_charge(Meter *meter, const Terms *terms, const Estimate *worst, bool is_whole);

void meter_done(Meter *meter);
