#include "node-agent/gateway/broker/meter.h"

#include "lib/base/text.h"

#define DATA_FIELD "data:"

/* The first tags are the TokenKinds. */
enum {
    READS_IN_INPUT = TOKEN_KIND_COUNT,
    WRITES_IN_INPUT,
    LONG_LIVED_WRITES,
    TOTAL_TOKENS,
    SEARCHES,
    COUNT_TAG_COUNT,

    /* The same again, within an iteration. */
    IN_ITERATION = COUNT_TAG_COUNT,

    ITERATION = IN_ITERATION + COUNT_TAG_COUNT,
    ITERATION_TYPE,
    ITERATION_MODEL,
    USAGE,
    UNKNOWN_FIELD,
    TIER,
    REGION,
    MODEL,
    TYPE,
    CHOICE,
    OUTPUT_ITEM,
    OUTPUT_TEXT,
    FAILURE,
    NOTHING,
};

#define MEMBERS(...) ((const JsonKey[]){__VA_ARGS__, {0}})

/* A part of a count that is charged as a whole, or no count at all. */
#define COVERED(key) \
    { key, NOTHING }

/* This ends each table of usage. What is not listed may cost money, as audio and the provider's tools do. */
#define OTHERS_ARE_UNKNOWN \
    { .tag = UNKNOWN_FIELD, .others = JSON_OTHERS_UNLESS_ZERO }

static const JsonKey any_keys[] = {{0}};

static const JsonKey write_keys[] = {
    {"ephemeral_1h_input_tokens", LONG_LIVED_WRITES},
    {"ttl_12h_tokens", LONG_LIVED_WRITES},
    COVERED("ephemeral_5m_input_tokens"),
    COVERED("ttl_30m_tokens"),
    OTHERS_ARE_UNKNOWN,
};
static const JsonKey input_keys[] = {
    {"cached_tokens", READS_IN_INPUT},
    {"cache_write_tokens", WRITES_IN_INPUT},
    {"cache_write_tokens_details", NOTHING, write_keys},
    COVERED("text_tokens"),
    COVERED("image_tokens"),
    OTHERS_ARE_UNKNOWN,
};
static const JsonKey output_keys[] = {
    COVERED("text_tokens"),
    COVERED("reasoning_tokens"),
    COVERED("thinking_tokens"),
    COVERED("accepted_prediction_tokens"),
    COVERED("rejected_prediction_tokens"),
    OTHERS_ARE_UNKNOWN,
};

static const JsonKey iteration_write_keys[] = {
    {"ephemeral_1h_input_tokens", IN_ITERATION + LONG_LIVED_WRITES},
    COVERED("ephemeral_5m_input_tokens"),
    OTHERS_ARE_UNKNOWN,
};
static const JsonKey iteration_keys[] = {
    {"type", ITERATION_TYPE},
    {"model", ITERATION_MODEL},
    {"input_tokens", IN_ITERATION + TOKENS_INPUT},
    {"output_tokens", IN_ITERATION + TOKENS_OUTPUT},
    {"cache_creation_input_tokens", IN_ITERATION + TOKENS_CACHE_WRITE},
    {"cache_read_input_tokens", IN_ITERATION + TOKENS_CACHE_READ},
    {"cache_creation", NOTHING, iteration_write_keys},
    {"output_tokens_details", NOTHING, output_keys},
    OTHERS_ARE_UNKNOWN,
};

static const JsonKey tool_use_keys[] = {{"web_search_requests", SEARCHES}, OTHERS_ARE_UNKNOWN};
static const JsonKey usage_keys[] = {
    {"input_tokens", TOKENS_INPUT},
    {"prompt_tokens", TOKENS_INPUT},
    {"output_tokens", TOKENS_OUTPUT},
    {"completion_tokens", TOKENS_OUTPUT},
    {"cache_creation_input_tokens", TOKENS_CACHE_WRITE},
    {"cache_read_input_tokens", TOKENS_CACHE_READ},
    {"total_tokens", TOTAL_TOKENS},
    {"cache_creation", NOTHING, write_keys},
    {"input_tokens_details", NOTHING, input_keys},
    {"prompt_tokens_details", NOTHING, input_keys},
    {"output_tokens_details", NOTHING, output_keys},
    {"completion_tokens_details", NOTHING, output_keys},
    {"server_tool_use", NOTHING, tool_use_keys},
    {"iterations", ITERATION, iteration_keys},
    {"service_tier", TIER},
    {"speed", TIER},
    {"inference_geo", REGION},
    COVERED("fallback_credit"),
    OTHERS_ARE_UNKNOWN,
};

static const JsonKey call_keys[] = {{"name", OUTPUT_TEXT}, {"arguments", OUTPUT_TEXT}, {0}};
static const JsonKey delta_keys[] = {
    {"text", OUTPUT_TEXT},
    {"thinking", OUTPUT_TEXT},
    {"partial_json", OUTPUT_TEXT},
    {"content", OUTPUT_TEXT},
    {"reasoning_content", OUTPUT_TEXT},
    {"refusal", OUTPUT_TEXT},
    {"function_call", NOTHING, call_keys},
    {"tool_calls", OUTPUT_ITEM, MEMBERS({"function", NOTHING, call_keys})},
    {0},
};

static const JsonKey reply_keys[] = {
    {"model", MODEL},
    {"type", TYPE},
    {"service_tier", TIER},
    {"usage", USAGE, usage_keys},
    {"message", NOTHING, MEMBERS({"model", MODEL}, {"usage", NOTHING, usage_keys})},
    {"response", NOTHING, MEMBERS({"model", MODEL}, {"service_tier", TIER}, {"usage", USAGE, usage_keys})},
    {"choices", CHOICE, MEMBERS({"delta", NOTHING, delta_keys})},
    {"delta", OUTPUT_TEXT, delta_keys, .tells_all = true},
    {"content_block", OUTPUT_ITEM, any_keys},
    {"item", OUTPUT_ITEM, any_keys},
    {"error", FAILURE, any_keys},
    {0},
};

static const char *const ordinary_tiers[] = {"auto", "default", "flex", "standard", "batch", NULL};
static const char *const ordinary_regions[] = {"", "global", "not_available", NULL};
static const char *const iteration_types[] = {"message", "fallback_message", "advisor_message", "compaction", NULL};

static uint64_t *find_count(Counts *counts, int tag) {
    switch (tag) {
    case READS_IN_INPUT:
        return &counts->reads_in_input;
    case WRITES_IN_INPUT:
        return &counts->writes_in_input;
    case LONG_LIVED_WRITES:
        return &counts->usage.long_lived_writes;
    case SEARCHES:
        return &counts->searches;
    case TOTAL_TOKENS:
        return &counts->total;
    default:
        return &counts->usage.tokens[tag];
    }
}

static void take_count(Meter *meter, int tag, const char *text) {
    Counts *counts = tag < IN_ITERATION ? &meter->counts : &meter->next_iteration.counts;
    uint64_t count;

    if (parse_uint(text, &count) < 0 || count > TOKENS_MAX) {
        meter->has_unknown_cost = true;
        return;
    }

    *find_count(counts, tag % COUNT_TAG_COUNT) = count;
    meter->has_input |= tag == TOKENS_INPUT;
    meter->has_output |= tag == TOKENS_OUTPUT;
}

static void end_iteration(Meter *meter) {
    Iteration iteration = TAKE_STRUCT(meter->next_iteration);

    if (!TAKE_VALUE(meter->event_has_iterations, true)) {
        free(TAKE_PTR(meter->iterations));
        meter->iteration_count = 0;
    }

    if (meter->iteration_count == ITERATIONS_MAX || name_lookup(iteration_types, iteration.type) < 0)
        meter->has_unknown_cost = true;
    if (meter->iteration_count < ITERATIONS_MAX)
        *ARRAY_APPEND(meter->iterations, meter->iteration_count) = iteration;
}

static void take_unknown_field(Meter *meter, const char *name) {
    if (strings_contain(&meter->unknown_fields, name))
        return;

    if (meter->unknown_fields.count == UNKNOWN_FIELDS_MAX)
        meter->has_unknown_cost = true;
    else
        strings_add(&meter->unknown_fields, name);
}

static void take_object(Meter *meter, int tag) {
    if (tag == ITERATION)
        end_iteration(meter);

    meter->event_has_choices |= tag == CHOICE;
    meter->event_has_usage |= tag == USAGE;
    meter->has_total |= tag == USAGE;
    meter->has_begun_output |= tag == OUTPUT_ITEM;
    meter->has_failed |= tag == FAILURE && meter->is_stream;
}

static void take_text(Meter *meter, int tag, const char *text) {
    switch (tag) {
    case MODEL:
        STRING_COPY(meter->model, text);
        break;
    case ITERATION_MODEL:
        STRING_COPY(meter->next_iteration.model, text);
        break;
    case ITERATION_TYPE:
        STRING_COPY(meter->next_iteration.type, text);
        break;
    case TYPE:
        meter->has_ended |= streq(text, "message_stop");
        meter->has_failed |= meter->is_stream && (streq(text, "error") || streq(text, "response.failed"));
        break;
    case OUTPUT_TEXT:
        meter->streamed_bytes += strlen(text);
        meter->has_begun_output |= !isempty(text);
        break;
    case TIER:
        meter->has_unknown_cost |= name_lookup(ordinary_tiers, text) < 0;
        break;
    case REGION:
        meter->counts.usage.is_regional = streq(text, "us");
        meter->has_unknown_cost |= !streq(text, "us") && name_lookup(ordinary_regions, text) < 0;
        break;
    case UNKNOWN_FIELD:
        take_unknown_field(meter, text);
        break;
    default:
        break;
    }
}

static void on_value(int tag, const char *text, void *userdata) {
    if (!text)
        take_object(userdata, tag);
    else if (tag < ITERATION)
        take_count(userdata, tag, text);
    else
        take_text(userdata, tag, text);
}

static void take_json(Meter *meter, const char *data, size_t size) {
    if (!meter->scan)
        meter->scan = json_scan_new(reply_keys, on_value, meter);
    meter->is_garbled = meter->is_garbled || !json_scan_feed(meter->scan, data, size);
}

static void end_event(Meter *meter) {
    meter->has_ended |= meter->style != STYLE_MESSAGES && meter->event_has_usage && !meter->event_has_choices;
    meter->is_garbled = meter->event_has_choices = meter->event_has_usage = meter->event_has_iterations = false;
    json_scan_free(TAKE_PTR(meter->scan));
}

void meter_feed(Meter *meter, const char *data, size_t size) {
    const char *end = data + size;

    if (!meter->is_stream) {
        take_json(meter, data, size);
        return;
    }

    while (data < end) {
        const char *newline = memchr(data, '\n', (size_t)(end - data));
        const char *line_end = newline ? newline : end;

        for (; data < line_end && meter->column < strlen(DATA_FIELD); data++)
            if (*data != '\r')
                meter->line_is_other |= *data != DATA_FIELD[meter->column++];
        if (data < line_end && !meter->line_is_other)
            take_json(meter, data, (size_t)(line_end - data));
        if (line_end == end)
            return;

        if (meter->column == 0)
            end_event(meter);
        meter->column = 0;
        meter->line_is_other = false;
        data = line_end + 1;
    }
}

void meter_done(Meter *meter) {
    json_scan_free(TAKE_PTR(meter->scan));
    free(TAKE_PTR(meter->iterations));
    strings_done(&meter->unknown_fields);
}
