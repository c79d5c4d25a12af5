/* What a model's reply says that it cost, read as it passes: one JSON text, or server-sent events. This is pure. */
#pragma once

#include "common/json-scan.h"
#include "node-agent/broker/estimate.h"

typedef struct Meter {
    Style style;
    bool is_stream;

    JsonScan *scan;
    size_t column; /* in a line of a stream */
    bool line_is_other, is_garbled, event_has_choices, event_has_usage;

    /* Each report replaces the last: they are running totals. */
    char model[256];
    uint64_t tokens[TOKEN_KIND_COUNT], cached_input;
    bool has_input, has_output, has_total, has_ended;
} Meter;

void meter_feed(Meter *meter, const char *data, size_t size);

/* What the reply has not settled is charged as `worst` has it, which may be zeroed. `is_whole` is false for a reply
 * that was cut short. */
uint64_t meter_charge(Meter *meter, const Terms *terms, const Estimate *worst, bool is_whole);

void meter_done(Meter *meter);
