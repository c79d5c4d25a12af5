#include "node-agent/gateway/broker/usage.h"

#include "lib/secret/cost.h"

/* Above this many tokens of input, OpenAI bills the whole request at its higher prices. */
#define OPENAI_LONG_CONTEXT_TOKENS 272000

#define REGIONAL_SURCHARGE_PERCENT 10

typedef unsigned __int128 Wide;

uint64_t money_add(uint64_t a, uint64_t b) {
    return MIN(a + b, COST_MAX - 1);
}

static bool is_long(const Usage *usage, Style style, const Price *price) {
    uint64_t input = usage->tokens[TOKENS_INPUT] + usage->tokens[TOKENS_CACHE_WRITE] + usage->tokens[TOKENS_CACHE_READ];

    if (price->long_context_tokens > 0)
        return input > price->long_context_tokens;
    return (style == STYLE_CHAT || style == STYLE_RESPONSES) && input > OPENAI_LONG_CONTEXT_TOKENS;
}

/* The prices of the cache rise as that of the input does. */
static Wide long_rate(const Price *price, TokenKind kind) {
    Wide rate = price->per_million[kind], input = price->per_million[TOKENS_INPUT];

    if (kind == TOKENS_OUTPUT)
        return price->long_output == PRICE_UNSET ? rate + (rate + 1) / 2 : price->long_output;
    if (price->long_input == PRICE_UNSET)
        return 2 * rate;
    if (input == 0)
        return rate + price->long_input;
    return MIN((rate * price->long_input + input - 1) / input, COST_MAX);
}

static uint64_t cost_at(const Usage *usage, Style style, const Price *price) {
    uint64_t long_lived = MIN(usage->long_lived_writes, usage->tokens[TOKENS_CACHE_WRITE]);
    Wide rates[TOKEN_KIND_COUNT], millionths = 0;

    for (TokenKind kind = 0; kind < TOKEN_KIND_COUNT; kind++) {
        rates[kind] = is_long(usage, style, price) ? long_rate(price, kind) : price->per_million[kind];
        millionths += rates[kind] * usage->tokens[kind];
    }

    /* `cache_write` is usually given for the short-lived cache. The long-lived one costs twice the input's price. */
    if (2 * rates[TOKENS_INPUT] > rates[TOKENS_CACHE_WRITE])
        millionths += (2 * rates[TOKENS_INPUT] - rates[TOKENS_CACHE_WRITE]) * long_lived;
    if (usage->is_regional)
        millionths += millionths * REGIONAL_SURCHARGE_PERCENT / 100;

    return (uint64_t)MIN((millionths + 999999) / 1000000, COST_MAX - 1);
}

uint64_t usage_cost(const Usage *usage, Style style, const Terms *terms, const Price *price) {
    uint64_t most = 0;

    if (price)
        return cost_at(usage, style, price);

    ARRAY_FOREACH(each, terms->prices, terms->price_count)
        most = MAX(most, cost_at(usage, style, each));
    return most;
}
