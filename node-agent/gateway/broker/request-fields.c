#include "node-agent/gateway/broker/request-fields.h"

#define FREE(key) \
    { key, ASKS_NOTHING }

/* These end a table, and say what a key that it does not list is taken for. */
#define OTHERS_ARE_REFUSED \
    { .tag = ASKS_UNKNOWN_SETTING, .others = JSON_OTHERS_UNLESS_NULL }
#define OTHERS_FILL_CONTEXT \
    { .tag = ASKS_UNKNOWN_INPUT, .others = JSON_OTHERS_UNLESS_NULL }

static const JsonKey any_keys[] = {{0}};
static const JsonKey cache_keys[] = {
    {"ttl", ASKS_CACHE_TTL},        FREE("type"),    FREE("scope"),      FREE("mode"),
    FREE("comparison_response_id"), FREE("prewarm"), OTHERS_ARE_REFUSED,
};

/* Tools. Only their type tells who runs them. */

#define TOOL_KEYS                                                                                              \
    {"cache_control", ASKS_NOTHING, cache_keys}, FREE("name"), FREE("description"), FREE("input_schema"),      \
        FREE("input_examples"), FREE("parameters"), FREE("output_schema"), FREE("format"), FREE("strict"),     \
        FREE("function"), FREE("custom"), FREE("defer_loading"), FREE("eager_input_streaming"), FREE("async"), \
        FREE("allowed_callers"), FREE("max_characters"), FREE("display_width_px"), FREE("display_height_px"),  \
        FREE("display_number")

static const JsonKey grouped_tool_keys[] = {{"type", ASKS_GROUPED_TOOL_TYPE}, TOOL_KEYS, OTHERS_ARE_REFUSED};
static const JsonKey tool_keys[] = {
    {"type", ASKS_TOOL_TYPE},
    {"execution", ASKS_TOOL_EXECUTION, .tells_all = true},
    {"tools", ASKS_NOTHING, grouped_tool_keys},
    {"max_uses", ASKS_TOOL_USES, .tells_all = true},
    FREE("allowed_domains"),
    FREE("blocked_domains"),
    FREE("user_location"),
    TOOL_KEYS,
    OTHERS_FILL_CONTEXT,
};
static const JsonKey changed_tool_keys[] = {
    {"type", ASKS_TOOL_CHANGE_TYPE},
    {"definition", ASKS_TOOL, tool_keys},
    FREE("name"),
    OTHERS_ARE_REFUSED,
};

/* Messages, and their parts. A part may hold parts, as a tool's result does, and tools may be added at any level. */

static const JsonKey source_keys[] = {{"type", ASKS_SOURCE_TYPE}, {0}};
static const JsonKey url_keys[] = {{"url", ASKS_URL}, {0}};

#define PART_KEYS                                                                                           \
    {"type", ASKS_PART_TYPE}, {"tools", ASKS_TOOL, tool_keys}, {"tool", ASKS_NOTHING, changed_tool_keys},   \
        {"cache_control", ASKS_NOTHING, cache_keys}, {"prompt_cache_breakpoint", ASKS_NOTHING, cache_keys}, \
        FREE("text"), FREE("refusal"), FREE("name"), FREE("input"), FREE("status"), FREE("caller"),         \
        FREE("annotations"), FREE("logprobs"), {"source", ASKS_STORED_INPUT, source_keys},                  \
        {"image_url", ASKS_URL, url_keys, .tells_all = true}, {                                             \
        "file_url", ASKS_URL                                                                                \
    }

static const JsonKey inner_part_keys[] = {PART_KEYS, FREE("tool_name"), OTHERS_FILL_CONTEXT};
static const JsonKey part_keys[] = {
    PART_KEYS,
    {"content", ASKS_NOTHING, inner_part_keys},
    {"tool_changes", ASKS_NOTHING, inner_part_keys},
    FREE("id"),
    FREE("tool_use_id"),
    FREE("is_error"),
    FREE("thinking"),
    FREE("signature"),
    FREE("data"),
    FREE("citations"),
    OTHERS_FILL_CONTEXT,
};

static const JsonKey output_keys[] = {FREE("effort"), FREE("format"), FREE("task_budget"), OTHERS_ARE_REFUSED};
static const JsonKey reasoning_keys[] = {
    {"mode", ASKS_TIER}, FREE("effort"), FREE("summary"), FREE("generate_summary"), FREE("context"), OTHERS_ARE_REFUSED,
};
static const JsonKey message_keys[] = {
    PART_KEYS,
    {"id", ASKS_STORED_INPUT},
    {"content", ASKS_NOTHING, part_keys},
    {"output", ASKS_NOTHING, part_keys},
    {"audio", ASKS_AUDIO, any_keys},
    {"output_config", ASKS_NOTHING, output_keys},
    {"reasoning", ASKS_NOTHING, reasoning_keys},
    FREE("role"),
    FREE("phase"),
    FREE("internal_chat_message_metadata_passthrough"),
    FREE("clear_at"),
    FREE("call_id"),
    FREE("arguments"),
    FREE("namespace"),
    FREE("tool_calls"),
    FREE("tool_call_id"),
    FREE("function_call"),
    OTHERS_FILL_CONTEXT,
};

/* Settings. */

#define THINKING_KEYS FREE("type"), FREE("display"), FREE("block_binding"), OTHERS_ARE_REFUSED

static const JsonKey thinking_keys[] = {{"budget_tokens", ASKS_THINKING_TOKENS}, THINKING_KEYS};
static const JsonKey fallback_thinking_keys[] = {FREE("budget_tokens"), THINKING_KEYS};
static const JsonKey fallback_keys[] = {
    {"model", ASKS_FALLBACK_MODEL, .tells_all = true},
    {"max_tokens", ASKS_FALLBACK_MAX_TOKENS, .tells_all = true},
    {"speed", ASKS_TIER},
    {"thinking", ASKS_NOTHING, fallback_thinking_keys},
    {"output_config", ASKS_NOTHING, output_keys},
    OTHERS_ARE_REFUSED,
};
static const JsonKey edit_keys[] = {
    {"type", ASKS_EDIT_TYPE},  FREE("trigger"),       FREE("keep"),         FREE("clear_at_least"),
    FREE("clear_tool_inputs"), FREE("exclude_tools"), FREE("instructions"), FREE("pause_after_compaction"),
    OTHERS_ARE_REFUSED,
};
static const JsonKey context_keys[] = {
    {"edits", ASKS_NOTHING, edit_keys},
    {"type", ASKS_EDIT_TYPE},
    FREE("compact_threshold"),
    OTHERS_ARE_REFUSED,
};
static const JsonKey compaction_keys[] = {FREE("type"), FREE("instructions"), OTHERS_ARE_REFUSED};
static const JsonKey thread_keys[] = {{"previous_message_id", ASKS_THREAD}, FREE("type"), OTHERS_ARE_REFUSED};
static const JsonKey stream_keys[] = {
    {"include_usage", ASKS_INCLUDE_USAGE},
    FREE("include_obfuscation"),
    FREE("reasoning_summary_delivery"),
    OTHERS_ARE_REFUSED,
};
static const JsonKey text_keys[] = {FREE("format"), FREE("verbosity"), OTHERS_ARE_REFUSED};

/* One table serves every endpoint, since a provider refuses the fields of another. */
const JsonKey request_fields[] = {
    {"model", ASKS_MODEL, .tells_all = true},
    {"max_tokens", ASKS_MAX_TOKENS, .tells_all = true},
    {"max_completion_tokens", ASKS_MAX_COMPLETION_TOKENS, .tells_all = true},
    {"max_output_tokens", ASKS_MAX_OUTPUT_TOKENS, .tells_all = true},
    {"n", ASKS_CHOICES, .tells_all = true},
    {"stream", ASKS_STREAM},
    {"stream_options", ASKS_NOTHING, stream_keys},

    {"messages", ASKS_NOTHING, message_keys},
    {"input", ASKS_NOTHING, message_keys},
    {"instructions", ASKS_NOTHING, message_keys},
    {"system", ASKS_NOTHING, part_keys},
    {"previous_response_id", ASKS_STORED_INPUT},
    {"conversation", ASKS_CHANGING_INPUT, any_keys, .tells_all = true},
    {"thread", ASKS_NOTHING, thread_keys},
    {"tools", ASKS_TOOL, tool_keys},
    {"functions", ASKS_TOOL, any_keys},

    {"fallbacks", ASKS_FALLBACK, fallback_keys, .tells_all = true},
    {"context_management", ASKS_NOTHING, context_keys},
    {"compaction", ASKS_COMPACTION, compaction_keys},
    {"cache_control", ASKS_NOTHING, cache_keys},
    {"prompt_cache_options", ASKS_NOTHING, cache_keys},
    {"inference_geo", ASKS_REGION},
    {"service_tier", ASKS_TIER},
    {"speed", ASKS_TIER},
    {"modalities", ASKS_MODALITY},
    {"audio", ASKS_AUDIO, any_keys},
    {"thinking", ASKS_NOTHING, thinking_keys},
    {"reasoning", ASKS_NOTHING, reasoning_keys},
    {"output_config", ASKS_NOTHING, output_keys},
    {"text", ASKS_NOTHING, text_keys},

    /* These are known to cost, so no secret's terms can call them free. */
    {"background", ASKS_SERVER_WORK},
    {"container", ASKS_SERVER_WORK, any_keys, .tells_all = true},
    {"mcp_servers", ASKS_SERVER_WORK, any_keys},
    {"multi_agent", ASKS_SERVER_WORK, any_keys, .tells_all = true},
    {"prediction", ASKS_SERVER_WORK, any_keys},
    {"prompt", ASKS_SERVER_WORK, any_keys, .tells_all = true},
    {"web_search_options", ASKS_SERVER_WORK, any_keys},

    /* How the output is chosen and shaped. */
    FREE("temperature"),
    FREE("top_k"),
    FREE("top_p"),
    FREE("seed"),
    FREE("stop"),
    FREE("stop_sequences"),
    FREE("frequency_penalty"),
    FREE("presence_penalty"),
    FREE("logit_bias"),
    FREE("logprobs"),
    FREE("top_logprobs"),
    FREE("reasoning_effort"),
    FREE("verbosity"),
    FREE("response_format"),
    FREE("output_format"),
    FREE("tool_choice"),
    FREE("function_call"),
    FREE("parallel_tool_calls"),
    FREE("max_tool_calls"),
    FREE("include"),
    FREE("truncation"),
    FREE("dimensions"),
    FREE("encoding_format"),
    FREE("resumption"),
    FREE("server_timeout_minutes"),

    /* Bookkeeping, and what the providers do at no charge. */
    FREE("metadata"),
    FREE("client_metadata"),
    FREE("user"),
    FREE("safety_identifier"),
    FREE("request_country"),
    FREE("store"),
    FREE("prompt_cache_key"),
    FREE("prompt_cache_retention"),
    FREE("diagnostics"),
    FREE("safeguards"),
    FREE("billing_policy"),
    FREE("fallback_credit_token"),
    OTHERS_ARE_REFUSED,
};
