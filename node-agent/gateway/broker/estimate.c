#include "node-agent/gateway/broker/estimate.h"

#include "lib/secret/cost.h"
#include "node-agent/gateway/broker/model-request.h"

/* A token is at least a byte of the body, but for those that the provider adds. */
#define FRAMING_TOKENS 64
#define TOOL_PROMPT_TOKENS 4096

/* Providers say that their count may be off by a little. */
#define COUNT_MARGIN_PERCENT 2
#define COUNT_MARGIN_TOKENS 256

/* Anthropic does not say which models its default fallbacks are, so all of its models need a price. */
#define DEFAULT_FALLBACK_FAMILY "claude-"
#define DEFAULT_FALLBACK_COUNT 3

typedef struct Estimator {
    Style style;
    const Terms *terms;
    ModelRequest request;
    uint64_t input_tokens; /* of the next pass, which also reads what the earlier ones wrote */
} Estimator;

/* Any token of input may be billed as plain input, as a write to the cache or as a read from it. */
static uint64_t worst_cost(const Estimator *estimator, const Price *price, uint64_t output_tokens) {
    static const TokenKind kinds[] = {TOKENS_INPUT, TOKENS_CACHE_WRITE, TOKENS_CACHE_READ};
    const ModelRequest *request = &estimator->request;
    uint64_t input = MIN(estimator->input_tokens, price->context_tokens), most = 0;

    if (estimator->style == STYLE_EMBEDDINGS)
        return usage_cost(&(Usage){.tokens[TOKENS_INPUT] = estimator->input_tokens}, estimator->style, estimator->terms,
                          price);

    ARRAY_FOREACH(kind, kinds, ELEMENTSOF(kinds)) {
        Usage usage = {
            .tokens[TOKENS_OUTPUT] = output_tokens,
            .long_lived_writes = request->has_long_lived_cache ? input : 0,
            .is_regional = request->is_regional,
        };

        usage.tokens[*kind] = input;
        most = MAX(most, usage_cost(&usage, estimator->style, estimator->terms, price));
    }
    return most;
}

static uint64_t add_pass(Estimator *estimator, const Price *price, uint64_t output_tokens) {
    uint64_t money = worst_cost(estimator, price, output_tokens);

    estimator->input_tokens = MIN(estimator->input_tokens + output_tokens, TOKENS_MAX);
    return money;
}

static uint64_t count_output(const Estimator *estimator, const Price *price, uint64_t limit) {
    return (limit > 0 ? limit : price->output_tokens) * estimator->request.choices;
}

/* A summary is not known to keep to the request's limit on output, so it is taken at the model's own. */
static uint64_t add_attempt(Estimator *estimator, const Price *price, uint64_t limit) {
    uint64_t money = 0;

    if (estimator->request.may_compact)
        money = add_pass(estimator, price, MAX(limit, price->output_tokens));
    money = money_add(money, add_pass(estimator, price, count_output(estimator, price, limit)));

    /* After each search the model reads everything again, and nothing bounds what a search finds. */
    for (uint64_t i = 0; i < estimator->request.searches; i++) {
        estimator->input_tokens = TOKENS_MAX;
        money = money_add(money, MIN(price->web_search, COST_MAX));
        money = money_add(money, add_pass(estimator, price, count_output(estimator, price, limit)));
    }
    return money;
}

static uint64_t add_dearest_attempt(Estimator *estimator) {
    uint64_t input_tokens = estimator->input_tokens, longest = 0, most = 0;

    ARRAY_FOREACH(price, estimator->terms->prices, estimator->terms->price_count) {
        uint64_t money;

        estimator->input_tokens = input_tokens;
        money = add_attempt(estimator, price, estimator->request.first.output_tokens);
        most = MAX(most, money);
        longest = MAX(longest, estimator->input_tokens);
    }

    estimator->input_tokens = longest;
    return most;
}

static int find_price(const Terms *terms, const char *model, const Price **ret, Error *error) {
    const Price *price = terms_find_price(terms, model);

    if (!price)
        return error_set(error, -ENOTSUP, "no price is set for the model \"%s\"", model);

    *ret = price;
    return 0;
}

static int add_fallbacks(Estimator *estimator, uint64_t *money, Error *error) {
    const ModelRequest *request = &estimator->request;

    ARRAY_FOREACH(fallback, request->fallbacks, request->fallback_count) {
        uint64_t limit = fallback->output_tokens > 0 ? fallback->output_tokens : request->first.output_tokens;
        const Price *price;
        int r;

        r = find_price(estimator->terms, fallback->model, &price, error);
        if (r < 0)
            return r;
        *money = money_add(*money, add_attempt(estimator, price, limit));
    }

    if (!request->has_default_fallbacks)
        return 0;
    if (!terms_find_price(estimator->terms, DEFAULT_FALLBACK_FAMILY))
        return error_set(error, -ENOTSUP,
                         "its default fallbacks may be any model, and no price is set for \"" DEFAULT_FALLBACK_FAMILY
                         "*\"");

    for (int i = 0; i < DEFAULT_FALLBACK_COUNT; i++)
        *money = money_add(*money, add_dearest_attempt(estimator));
    return 0;
}

static uint64_t count_input(const ModelRequest *request, size_t size) {
    if (request->fills_context)
        return TOKENS_MAX;
    return size + FRAMING_TOKENS + (request->has_tools + request->builtin_tools) * TOOL_PROMPT_TOKENS;
}

static bool can_be_counted(Style style, const ModelRequest *request) {
    return (style == STYLE_MESSAGES || style == STYLE_RESPONSES) && !request->may_change && !request->may_compact &&
           request->fallback_count == 0 && !request->has_default_fallbacks;
}

int estimate_read_request(Style style, const Terms *terms, const ModelRequest *request, size_t size, uint64_t counted,
                          Estimate *ret, Error *error) {
    Estimator estimator = {
        .style = style, .terms = terms, .request = *request, .input_tokens = count_input(request, size)};
    uint64_t input_money, output_tokens, one_pass, total;
    const Price *price;
    int r;

    r = find_price(terms, request->first.model, &price, error);
    if (r < 0)
        return r;

    if (request->searches > 0 && price->web_search == PRICE_UNSET)
        return error_set(error, -ENOTSUP, "it uses the tool \"web_search\", and the price of \"%s\" has no web_search",
                         price->model);

    if (counted > 0 && can_be_counted(style, request))
        estimator.input_tokens =
            MIN(estimator.input_tokens, counted + counted * COUNT_MARGIN_PERCENT / 100 + COUNT_MARGIN_TOKENS);

    output_tokens = count_output(&estimator, price, request->first.output_tokens);
    input_money = worst_cost(&estimator, price, 0);
    one_pass = worst_cost(&estimator, price, output_tokens);
    total = add_attempt(&estimator, price, request->first.output_tokens);
    r = add_fallbacks(&estimator, &total, error);
    if (r < 0)
        return r;

    *ret = (Estimate){
        .price = price,
        .input_money = input_money,
        .output_money = one_pass - input_money,
        .further_money = MAX(total, one_pass) - one_pass,
        .output_tokens = output_tokens,
        .stops_when_closed = request->is_streamed && request->choices == 1 && total <= one_pass,
        .can_be_counted = can_be_counted(style, request) && estimator.input_tokens > COUNT_MARGIN_TOKENS,
    };
    return 0;
}

int estimate_request(Style style, const Terms *terms, const char *body, size_t size, uint64_t counted, Estimate *ret,
                     Error *error) {
    ModelRequest request;
    int r;

    r = model_request_read(style, terms, body, size, &request, error);
    if (r < 0)
        return r;

    return estimate_read_request(style, terms, &request, size, counted, ret, error);
}

uint64_t estimate_total(const Estimate *estimate) {
    return money_add(money_add(estimate->input_money, estimate->output_money), estimate->further_money);
}

Estimate estimate_from_sizes(Style style, const Terms *terms, const Price *price, uint64_t input_bytes,
                             uint64_t output_bytes) {
    Usage input = {.tokens[TOKENS_INPUT] = MIN(input_bytes, price ? price->context_tokens : TOKENS_MAX)};
    Usage output = {.tokens[TOKENS_OUTPUT] = MIN(output_bytes, TOKENS_MAX)};

    return (Estimate){
        .price = price,
        .input_money = usage_cost(&input, style, terms, price),
        .output_money = usage_cost(&output, style, terms, price),
    };
}
