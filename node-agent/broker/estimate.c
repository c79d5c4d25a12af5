#include "node-agent/broker/estimate.h"

#include "common/json-scan.h"
#include "common/text.h"
#include "proto/cost.h"

/* A token is at least a byte of the body, but for those that the provider adds. */
#define FRAMING_TOKENS 64
#define TOOL_PROMPT_TOKENS 4096

#define TOKENS_MAX BILLION

static const struct {
    const char *method, *ending;
    Style style;
} endpoints[] = {
    {"POST", "/v1/messages", STYLE_MESSAGES},
    {"POST", "/v1/chat/completions", STYLE_CHAT},
    {"POST", "/v1/responses", STYLE_RESPONSES},
    {"POST", "/v1/embeddings", STYLE_EMBEDDINGS},
    {"POST", "/v1/messages/count_tokens", STYLE_FREE},
    {"POST", "/v1/responses/input_tokens", STYLE_FREE},
    {"GET", "/v1/models", STYLE_FREE},
};

Style style_of(const char *method, const char *target) {
    size_t length = strcspn(target, "?");

    if (strspn(target, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/-_") < length)
        return STYLE_UNKNOWN;

    ARRAY_FOREACH(endpoint, endpoints, ELEMENTSOF(endpoints)) {
        size_t size = strlen(endpoint->ending);

        if (streq(method, endpoint->method) && length >= size &&
            memcmp(target + length - size, endpoint->ending, size) == 0)
            return endpoint->style;
    }
    return STYLE_UNKNOWN;
}

typedef enum Tag {
    /* Each of these may come once. */
    MODEL,
    MAX_TOKENS,
    MAX_COMPLETION_TOKENS,
    MAX_OUTPUT_TOKENS,
    CHOICES,
    STREAM,
    INCLUDE_USAGE,
    SINGLE_TAG_COUNT,

    NOTHING,
    PART_TYPE,
    STORED_INPUT,
    TOOL,
    TOOL_TYPE,
    TIER,
    MODALITY,
    EXTRA,
} Tag;

static const JsonKey inner_part_keys[] = {{"type", PART_TYPE}, {0}};
static const JsonKey part_keys[] = {{"type", PART_TYPE}, {"content", NOTHING, inner_part_keys}, {0}};
static const JsonKey message_keys[] = {
    {"type", PART_TYPE}, {"id", STORED_INPUT}, {"content", NOTHING, part_keys}, {"output", NOTHING, part_keys}, {0},
};
static const JsonKey tool_keys[] = {{"type", TOOL_TYPE}, {0}}, no_keys[] = {{0}};

static const JsonKey request_keys[] = {
    {"model", MODEL, .tells_all = true},
    {"max_tokens", MAX_TOKENS, .tells_all = true},
    {"max_completion_tokens", MAX_COMPLETION_TOKENS, .tells_all = true},
    {"max_output_tokens", MAX_OUTPUT_TOKENS, .tells_all = true},
    {"n", CHOICES, .tells_all = true},
    {"stream", STREAM},
    {"stream_options", NOTHING, (const JsonKey[]){{"include_usage", INCLUDE_USAGE}, {0}}},
    {"messages", NOTHING, message_keys},
    {"input", NOTHING, message_keys},
    {"system", NOTHING, part_keys},
    {"previous_response_id", STORED_INPUT},
    {"conversation", STORED_INPUT, no_keys, .tells_all = true},
    {"tools", TOOL, tool_keys},
    {"functions", TOOL, no_keys},
    {"service_tier", TIER},
    {"speed", TIER},
    {"modalities", MODALITY},
    {"background", EXTRA},
    {"mcp_servers", EXTRA, no_keys},
    {"prediction", EXTRA, no_keys},
    {"prompt", EXTRA, no_keys},
    {"web_search_options", EXTRA, no_keys},
    {0},
};

/* The parts whose tokens are all in the body. */
static const char *const text_parts[] = {
    "text",        "input_text",    "output_text",          "refusal",
    "message",     "thinking",      "redacted_thinking",    "tool_use",
    "tool_result", "function_call", "function_call_output", NULL,
};

/* The tools that the client runs, by how their types start. Others have fees, or loop on the server. */
static const char *const client_tools[] = {"function",  "custom",  "bash_",       "text_editor_",
                                           "computer_", "memory_", "local_shell", "apply_patch"};
static const char *const ordinary_tiers[] = {"auto", "default", "flex", "standard", "standard_only", NULL};

typedef struct Reading {
    char *values[SINGLE_TAG_COUNT];
    bool has_tools, fills_context;
    const char *obstacle;
} Reading;

static void reading_done(Reading *reading) {
    ARRAY_FOREACH(value, reading->values, SINGLE_TAG_COUNT)
        free(*value);
}

static bool is_client_tool(const char *type) {
    ARRAY_FOREACH(start, client_tools, ELEMENTSOF(client_tools))
        if (startswith(type, *start))
            return true;
    return false;
}

static void on_value(int tag, const char *text, void *userdata) {
    Reading *reading = userdata;

    if (tag < SINGLE_TAG_COUNT && reading->values[tag])
        reading->obstacle = "it sets a key twice";
    else if (tag < SINGLE_TAG_COUNT)
        reading->values[tag] = xstrndup(text, 256);
    else if ((tag == MODALITY && !streq(text, "text")) || (tag == PART_TYPE && streq(text, "input_audio")))
        reading->obstacle = "audio has other prices";
    else if (tag == TIER && name_lookup(ordinary_tiers, text) < 0)
        reading->obstacle = "that tier or speed has other prices";
    else if (tag == TOOL_TYPE && !is_client_tool(text))
        reading->obstacle = "it uses a tool that the provider runs";
    else if (tag == EXTRA && !streq(text ?: "", "false"))
        reading->obstacle =
            "background, mcp_servers, prediction, prompt and web_search_options set no bound on its cost";

    reading->has_tools |= tag == TOOL;
    reading->fills_context |=
        (tag == STORED_INPUT && !streq(text ?: "", "null")) || (tag == PART_TYPE && name_lookup(text_parts, text) < 0);
}

/* Leaves `*count` as it is if the request has none. */
static void read_count(Reading *reading, Tag tag, uint64_t *count) {
    const char *text = reading->values[tag];
    uint64_t value;

    if (!text || streq(text, "null"))
        return;
    if (parse_uint(text, &value) < 0 || value == 0 || value > TOKENS_MAX)
        reading->obstacle = "its limits are not plain whole numbers";
    else
        *count = MAX(*count, value);
}

static uint64_t count_output(Reading *reading, Style style, const Price *price) {
    uint64_t tokens = 0, choices = 1;

    if (style == STYLE_EMBEDDINGS)
        return 0;

    read_count(reading, style == STYLE_RESPONSES ? MAX_OUTPUT_TOKENS : MAX_TOKENS, &tokens);
    if (style == STYLE_CHAT)
        read_count(reading, MAX_COMPLETION_TOKENS, &tokens);
    read_count(reading, CHOICES, &choices);
    return (tokens ?: price->output_tokens) * choices;
}

uint64_t price_tokens(const Price *price, TokenKind kind, uint64_t count) {
    unsigned __int128 money = ((unsigned __int128)price->per_million[kind] * count + 999999) / 1000000;

    return (uint64_t)MIN(money, COST_MAX / TOKEN_KIND_COUNT);
}

int estimate_request(Style style, const Terms *terms, const char *body, size_t size, Estimate *ret, Error *error) {
    _cleanup_(reading_done) Reading reading = {0};
    uint64_t input, output;
    const Price *price;

    if (json_scan(body, size, request_keys, on_value, &reading, error) < 0)
        return error_set(error, -ENOTSUP, "its body is not JSON");

    price = terms_find_price(terms, reading.values[MODEL] ?: "");
    if (!price)
        return error_set(error, -ENOTSUP, "no price is set for the model \"%s\"", reading.values[MODEL] ?: "");

    input = reading.fills_context ? price->context_tokens
                                  : size + FRAMING_TOKENS + (reading.has_tools ? TOOL_PROMPT_TOKENS : 0);
    if (style != STYLE_EMBEDDINGS)
        input = MIN(input, price->context_tokens);
    output = count_output(&reading, style, price);

    if (style == STYLE_CHAT && streq(reading.values[STREAM] ?: "", "true") &&
        !streq(reading.values[INCLUDE_USAGE] ?: "", "true"))
        reading.obstacle = "a streamed chat reports its usage only with \"stream_options\": {\"include_usage\": true}";
    if (reading.obstacle)
        return error_set(error, -ENOTSUP, "%s", reading.obstacle);

    *ret =
        (Estimate){price, MAX(price_tokens(price, TOKENS_INPUT, input), price_tokens(price, TOKENS_CACHE_READ, input)),
                   price_tokens(price, TOKENS_OUTPUT, output)};
    if (style == STYLE_MESSAGES)
        ret->input_money = MAX(ret->input_money, price_tokens(price, TOKENS_CACHE_WRITE, input));
    return 0;
}
