#include "node-agent/broker/meter.h"

#include "common/text.h"

#define DATA_FIELD "data:"

/* The first tags are the TokenKinds. */
enum {
    CACHED_INPUT = TOKEN_KIND_COUNT,
    TOTAL,
    MODEL,
    TYPE,
    CHOICE,
    NOTHING,
};

static const JsonKey detail_keys[] = {{"cached_tokens", CACHED_INPUT}, {0}};

static const JsonKey usage_keys[] = {
    {"input_tokens", TOKENS_INPUT},
    {"prompt_tokens", TOKENS_INPUT},
    {"output_tokens", TOKENS_OUTPUT},
    {"completion_tokens", TOKENS_OUTPUT},
    {"cache_creation_input_tokens", TOKENS_CACHE_WRITE},
    {"cache_read_input_tokens", TOKENS_CACHE_READ},
    {"input_tokens_details", NOTHING, detail_keys},
    {"prompt_tokens_details", NOTHING, detail_keys},
    {0},
};

static const JsonKey reply_keys[] = {
    {"model", MODEL},
    {"type", TYPE},
    {"usage", TOTAL, usage_keys},
    {"choices", CHOICE, (const JsonKey[]){{0}}},
    {"message", NOTHING, (const JsonKey[]){{"model", MODEL}, {"usage", NOTHING, usage_keys}, {0}}},
    {"response", NOTHING, (const JsonKey[]){{"model", MODEL}, {"usage", TOTAL, usage_keys}, {0}}},
    {0},
};

static void on_value(int tag, const char *text, void *userdata) {
    Meter *meter = userdata;

    if (tag < TOKEN_KIND_COUNT && parse_uint(text, &meter->tokens[tag]) == 0) {
        meter->has_input |= tag == TOKENS_INPUT;
        meter->has_output |= tag == TOKENS_OUTPUT;
    } else if (tag == CACHED_INPUT)
        parse_uint(text, &meter->cached_input);
    else if (tag == MODEL)
        STRING_COPY(meter->model, text);

    meter->has_ended |= tag == TYPE && streq(text, "message_stop");
    meter->event_has_choices |= tag == CHOICE;
    meter->event_has_usage |= tag == TOTAL;
    meter->has_total |= tag == TOTAL;
}

static void take_json(Meter *meter, const char *data, size_t size) {
    meter->scan = meter->scan ?: json_scan_new(reply_keys, on_value, meter);
    meter->is_garbled = meter->is_garbled || !json_scan_feed(meter->scan, data, size);
}

static void end_event(Meter *meter) {
    meter->has_ended |= meter->style != STYLE_MESSAGES && meter->event_has_usage && !meter->event_has_choices;
    meter->is_garbled = meter->event_has_choices = meter->event_has_usage = false;
    meter_done(meter);
}

void meter_feed(Meter *meter, const char *data, size_t size) {
    const char *end = data + size;

    if (!meter->is_stream) {
        take_json(meter, data, size);
        return;
    }

    while (data < end) {
        const char *line_end = memchr(data, '\n', (size_t)(end - data)) ?: end;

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

uint64_t meter_charge(Meter *meter, const Terms *terms, const Estimate *worst, bool is_whole) {
    const Price *price = worst->price ?: terms_find_price(terms, meter->model);
    bool is_final =
        meter->has_total && (meter->has_output || meter->style == STYLE_EMBEDDINGS) && (is_whole || meter->has_ended);
    uint64_t *tokens = meter->tokens, cached = MIN(meter->cached_input, tokens[TOKENS_INPUT]), input, output;

    if (!price)
        return 0;

    input = price_tokens(price, TOKENS_INPUT, tokens[TOKENS_INPUT] - cached) +
            price_tokens(price, TOKENS_CACHE_WRITE, tokens[TOKENS_CACHE_WRITE]) +
            price_tokens(price, TOKENS_CACHE_READ, cached ?: tokens[TOKENS_CACHE_READ]);
    output = price_tokens(price, TOKENS_OUTPUT, tokens[TOKENS_OUTPUT]);
    return (meter->has_input ? input : worst->input_money) + (is_final ? output : MAX(output, worst->output_money));
}

void meter_done(Meter *meter) {
    json_scan_free(TAKE_PTR(meter->scan));
}
