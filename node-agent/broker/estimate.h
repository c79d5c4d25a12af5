/* The most that a request to a model can cost, from its body. This is pure, and what it reads is hostile. */
#pragma once

#include "proto/secret.h"

typedef enum Style {
    STYLE_UNKNOWN,
    STYLE_FREE,
    STYLE_MESSAGES, /* Anthropic's; the rest are OpenAI's */
    STYLE_CHAT,
    STYLE_RESPONSES,
    STYLE_EMBEDDINGS,
} Style;

Style style_of(const char *method, const char *target);

typedef struct Estimate {
    const Price *price;
    uint64_t input_money, output_money;
} Estimate;

/* -ENOTSUP, saying why, if no bound can be set on it. */
int estimate_request(Style style, const Terms *terms, const char *body, size_t size, Estimate *ret, Error *error);

/* Rounded up. */
uint64_t price_tokens(const Price *price, TokenKind kind, uint64_t count);
