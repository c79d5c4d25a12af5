/* Which of the model APIs a request is for, from its method and its target. This is pure. */
#pragma once

typedef enum Style {
    STYLE_UNKNOWN,
    STYLE_FREE,
    STYLE_MESSAGES, /* Anthropic's; the rest are OpenAI's */
    STYLE_CHAT,
    STYLE_RESPONSES,
    STYLE_EMBEDDINGS,
} Style;

Style style_of(const char *method, const char *target);
