#include "node-agent/gateway/broker/fit.h"

#include "lib/base/json-span.h"

/* Anthropic takes no smaller limit on thinking, and only one below that on all output. */
#define THINKING_TOKENS_MIN 1024

/* Searches are given up, down to one, before the output is cut below this. */
#define AMPLE_OUTPUT_TOKENS 4096

/* For the key that may be added. */
#define GROWTH_MAX 64

typedef struct Fitter {
    Style style;
    const Terms *terms;
    ModelRequest request;
    size_t size;
    uint64_t counted, money;
} Fitter;

static bool fits_with(Fitter *fitter, uint64_t output_tokens) {
    Estimate estimate;

    fitter->request.first.output_tokens = output_tokens;
    return estimate_read_request(fitter->style, fitter->terms, &fitter->request, fitter->size + GROWTH_MAX,
                                 fitter->counted, &estimate, NULL) >= 0 &&
           estimate_total(&estimate) <= fitter->money;
}

/* Leaves the highest limits that fit in the request. */
static bool choose_limits(Fitter *fitter, uint64_t asked) {
    uint64_t low = MIN(asked, OUTPUT_TOKENS_MIN + (fitter->request.thinking_tokens > 0 ? THINKING_TOKENS_MIN : 0));
    uint64_t high = asked;

    while (fitter->request.searches > 1 && !fits_with(fitter, MIN(asked, AMPLE_OUTPUT_TOKENS)))
        fitter->request.searches /= 2;
    if (!fits_with(fitter, low))
        return false;

    while (low < high) {
        uint64_t middle = high - (high - low) / 2;

        if (fits_with(fitter, middle))
            low = middle;
        else
            high = middle - 1;
    }
    return fits_with(fitter, low);
}

static JsonSpan whole(const Buffer *body) {
    return (JsonSpan){.data = body->data, .size = body->size};
}

static void splice_text(Buffer *body, JsonSpan old, const char *text) {
    size_t before = (size_t)(old.data - body->data);
    Buffer changed = BUFFER(body->limit);

    buffer_append(&changed, body->data, before);
    buffer_append_text(&changed, text);
    buffer_append(&changed, old.data + old.size, body->size - before - old.size);
    buffer_done(body);
    *body = changed;
}

static bool set_number(Buffer *body, JsonSpan old, uint64_t number) {
    _cleanup_free_ char *text = xasprintf("%" PRIu64, number);

    if (old.data)
        splice_text(body, old, text);
    return old.data;
}

static void set_output_limit(Buffer *body, Style style, uint64_t tokens) {
    static const char *const keys[] = {[STYLE_MESSAGES] = "max_tokens",
                                       [STYLE_CHAT] = "max_completion_tokens",
                                       [STYLE_RESPONSES] = "max_output_tokens"};
    _cleanup_free_ char *member = xasprintf("\"%s\":%" PRIu64 ",", keys[style], tokens);
    bool has_limit = set_number(body, json_span_member(whole(body), keys[style]), tokens);

    if (style == STYLE_CHAT)
        has_limit |= set_number(body, json_span_member(whole(body), "max_tokens"), tokens);
    if (!has_limit)
        splice_text(body, (JsonSpan){.data = strchr(body->data, '{') + 1}, member);
}

static void write_limits(Buffer *body, const Fitter *fitter) {
    const ModelRequest *request = &fitter->request;
    uint64_t output = request->first.output_tokens;
    JsonSpan tools, tool = {0};

    set_output_limit(body, fitter->style, output);
    if (request->thinking_tokens >= output && output > THINKING_TOKENS_MIN)
        set_number(body, json_span_member(json_span_member(whole(body), "thinking"), "budget_tokens"),
                   MAX(output / 2, THINKING_TOKENS_MIN));

    tools = json_span_member(whole(body), "tools");
    while (request->searches > 0 && json_span_next(tools, &tool))
        if (set_number(body, json_span_member(tool, "max_uses"), request->searches))
            return;
}

/* The new body is estimated afresh, so the budget holds even if the rewriting was misled. */
bool fit_request(Style style, const Terms *terms, Buffer *body, uint64_t counted, uint64_t money, Estimate *estimate) {
    Fitter fitter = {.style = style, .terms = terms, .size = body->size, .counted = counted, .money = money};
    _cleanup_buffer_ Buffer changed = BUFFER(body->size + GROWTH_MAX);
    Estimate lower;

    if (style == STYLE_EMBEDDINGS || !strchr(body->data, '{') ||
        model_request_read(style, terms, body->data, body->size, &fitter.request, NULL) < 0 ||
        !choose_limits(&fitter, estimate->output_tokens / fitter.request.choices))
        return false;

    buffer_append(&changed, body->data, body->size);
    write_limits(&changed, &fitter);
    if (estimate_request(style, terms, changed.data, changed.size, counted, &lower, NULL) < 0 ||
        estimate_total(&lower) > money)
        return false;

    buffer_done(body);
    *body = TAKE_STRUCT(changed);
    *estimate = lower;
    return true;
}
