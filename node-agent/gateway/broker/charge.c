/* meter_charge(). */
#include "lib/base/text.h"
#include "lib/secret/cost.h"
#include "node-agent/gateway/broker/meter.h"

/* Well above what the models of Anthropic and OpenAI write, and so a bound where a price gives none. */
#define TOKENS_PER_SECOND_MAX 500

/* For the provider to notice that the connection has closed. */
#define STOPPING_USEC USEC_PER_SEC

static Usage split_counts(const Meter *meter, const Counts *counts) {
    Usage usage = counts->usage;
    uint64_t *tokens = usage.tokens, sum = 0;
    uint64_t reads = MIN(counts->reads_in_input, tokens[TOKENS_INPUT]);
    uint64_t writes = MIN(counts->writes_in_input, tokens[TOKENS_INPUT] - reads);

    /* Some gateways give the same tokens in both providers' ways. */
    tokens[TOKENS_INPUT] -= reads + writes;
    tokens[TOKENS_CACHE_READ] = MAX(tokens[TOKENS_CACHE_READ], reads);
    tokens[TOKENS_CACHE_WRITE] = MAX(tokens[TOKENS_CACHE_WRITE], counts->writes_in_input);

    /* Some count reasoning only in the total. */
    for (TokenKind kind = 0; kind < TOKEN_KIND_COUNT; kind++)
        sum += tokens[kind];
    if (counts->total > sum && meter->style != STYLE_EMBEDDINGS)
        tokens[TOKENS_OUTPUT] += counts->total - sum;

    usage.is_regional = meter->counts.usage.is_regional;
    return usage;
}

static bool is_answer(const Iteration *iteration) {
    return streq(iteration->type, "message") || streq(iteration->type, "fallback_message");
}

/* A reply may call the model that was asked for by another name, such as its full one. NULL if it has no price. */
static const Price *price_of(const Iteration *iteration, const Meter *meter, const Terms *terms, const Price *asked) {
    if (isempty(iteration->model))
        return asked;
    if (streq(iteration->type, "message") && meter->iteration_count == 1)
        return asked;
    return terms_find_price(terms, iteration->model);
}

/* The counts at the top repeat those of the passes that answered, and leave out others such as compaction. */
static uint64_t reported_cost(Meter *meter, const Terms *terms, const Price *asked) {
    Usage top = split_counts(meter, &meter->counts);
    uint64_t answers = 0, others = 0;
    const Price *last = asked;

    ARRAY_FOREACH(iteration, meter->iterations, meter->iteration_count) {
        const Price *price = price_of(iteration, meter, terms, asked);
        Usage usage = split_counts(meter, &iteration->counts);
        uint64_t money = usage_cost(&usage, meter->style, terms, price);

        meter->has_unknown_cost |= !price;
        if (is_answer(iteration)) {
            answers = money_add(answers, money);
            last = price;
        } else
            others = money_add(others, money);
    }
    return money_add(others, MAX(answers, usage_cost(&top, meter->style, terms, last)));
}

static uint64_t search_cost(Meter *meter, const Price *price) {
    if (meter->counts.searches == 0)
        return 0;
    if (price && price->web_search != PRICE_UNSET)
        return (uint64_t)MIN((unsigned __int128)price->web_search * meter->counts.searches, COST_MAX - 1);

    meter->has_unknown_cost = true;
    return 0;
}

/* What was seen has at most a token for each byte. Thinking may not be shown, so time is what bounds the rest. */
static uint64_t bound_closed_output(const Meter *meter, const Estimate *bound) {
    uint64_t rate = bound->price->tokens_per_second > 0 ? bound->price->tokens_per_second : TOKENS_PER_SECOND_MAX;
    uint64_t unseen =
        rate * ((meter->closed_after_usec + STOPPING_USEC) / USEC_PER_MSEC) / (USEC_PER_SEC / USEC_PER_MSEC);
    unsigned __int128 tokens = MIN(meter->streamed_bytes + unseen, bound->output_tokens);

    return (uint64_t)((tokens * bound->output_money + bound->output_tokens - 1) / bound->output_tokens);
}

static uint64_t input_cost(const Meter *meter, const Terms *terms, const Price *price) {
    Usage usage = split_counts(meter, &meter->counts);

    usage.tokens[TOKENS_OUTPUT] = 0;
    return usage_cost(&usage, meter->style, terms, price);
}

static bool has_unknown_cost(const Meter *meter, const Terms *terms) {
    VECTOR_FOREACH(const char, field, &meter->unknown_fields)
        if (!strings_contain(&terms->free_fields, field))
            return true;
    return meter->has_unknown_cost;
}

static bool is_settled(const Meter *meter, bool is_whole) {
    bool has_counts = meter->has_total && meter->has_input && (meter->has_output || meter->style == STYLE_EMBEDDINGS);

    if (meter->has_failed && !meter->has_begun_output)
        return true;
    if (meter->has_failed && !meter->has_ended)
        return false;
    return has_counts && (is_whole || meter->has_ended);
}

uint64_t meter_charge(Meter *meter, const Terms *terms, const Estimate *worst, bool is_whole) {
    Estimate bound = *worst;
    uint64_t reported;

    if (!bound.price)
        bound = estimate_from_sizes(meter->style, terms, terms_find_price(terms, meter->model), meter->request_bytes,
                                    meter->streamed_bytes);

    meter->is_estimate = true;
    if (meter->style == STYLE_UNKNOWN)
        return 0;

    reported = money_add(reported_cost(meter, terms, bound.price), search_cost(meter, bound.price));
    if (has_unknown_cost(meter, terms))
        return MAX(reported, estimate_total(&bound));

    if (is_settled(meter, is_whole)) {
        meter->is_estimate = !bound.price && meter->has_input;
        return reported;
    }

    /* With further passes, the input that was reported may be only that of the first. */
    if (meter->has_input && bound.further_money == 0)
        bound.input_money = input_cost(meter, terms, bound.price);
    if (meter->closed_after_usec > 0 && bound.stops_when_closed)
        bound.output_money = bound_closed_output(meter, &bound);
    return MAX(reported, estimate_total(&bound));
}
