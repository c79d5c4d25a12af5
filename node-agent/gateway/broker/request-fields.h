/* The fields of Anthropic's and OpenAI's requests that the broker knows, and what each means for the cost. */
#pragma once

#include "lib/base/json-scan.h"

typedef enum RequestTag {
    /* Each of these may come once: the last two once in each fallback, and the one before them once in each tool. */
    ASKS_MODEL,
    ASKS_MAX_TOKENS,
    ASKS_MAX_COMPLETION_TOKENS,
    ASKS_MAX_OUTPUT_TOKENS,
    ASKS_CHOICES,
    ASKS_STREAM,
    ASKS_INCLUDE_USAGE,
    ASKS_THINKING_TOKENS,
    ASKS_TOOL_USES,
    ASKS_FALLBACK_MODEL,
    ASKS_FALLBACK_MAX_TOKENS,
    SINGLE_TAG_COUNT,

    ASKS_NOTHING, /* it costs no more than its bytes */
    ASKS_UNKNOWN_SETTING,
    ASKS_STORED_INPUT,
    ASKS_CHANGING_INPUT,
    ASKS_SOURCE_TYPE,
    ASKS_URL,
    ASKS_THREAD,
    ASKS_UNKNOWN_INPUT,
    ASKS_PART_TYPE,
    ASKS_TOOL,
    ASKS_TOOL_TYPE,
    ASKS_TOOL_EXECUTION,
    ASKS_GROUPED_TOOL_TYPE,
    ASKS_TOOL_CHANGE_TYPE,
    ASKS_FALLBACK,
    ASKS_COMPACTION,
    ASKS_EDIT_TYPE,
    ASKS_CACHE_TTL,
    ASKS_REGION,
    ASKS_TIER,
    ASKS_MODALITY,
    ASKS_AUDIO,
    ASKS_SERVER_WORK,
} RequestTag;

extern const JsonKey request_fields[];
