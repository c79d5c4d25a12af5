#include "node-agent/gateway/broker/model-request.h"

#include "lib/base/text.h"
#include "node-agent/gateway/broker/request-fields.h"

#define COUNT_MAX BILLION
#define CHOICES_MAX 128
#define SEARCHES_MAX 1000

#define SERVER_WORK_REASON                                                                                            \
    "background, container, mcp_servers, multi_agent, prediction, prompt and web_search_options set no bound on its " \
    "cost"

/* The parts whose tokens are all in the body. Any tools in them are checked as those at the top are. */
static const char *const text_parts[] = {
    "text",
    "input_text",
    "output_text",
    "refusal",
    "message",
    "thinking",
    "redacted_thinking",
    "tool_use",
    "tool_result",
    "tool_reference",
    "tool_addition",
    "tool_removal",
    "additional_tools",
    "function_call",
    "function_call_output",
    "custom_tool_call",
    "custom_tool_call_output",
    NULL,
};

/* The parts that cost only tokens of input, though their bytes do not tell how many. */
static const char *const context_parts[] = {
    "image",
    "image_url",
    "input_image",
    "file",
    "input_file",
    "document",
    "search_result",
    "browser_state",
    "item_reference",
    "reasoning",
    "reasoning_text",
    "encrypted_content",
    "compaction",
    "context_compaction",
    "fallback",
    "configuration_update",
    "agent_message",
    "computer_call",
    "computer_call_output",
    "computer_screenshot",
    "local_shell_call",
    "local_shell_call_output",
    "shell_call",
    "shell_call_output",
    "apply_patch_call",
    "apply_patch_call_output",
    "tool_search_call",
    "tool_search_output",
    "web_search_call",
    "server_tool_use",
    "web_search_tool_result",
    "web_search_result",
    "web_fetch_tool_result",
    "web_fetch_result",
    NULL,
};

/* The tools that the client runs. Others have fees, or loop on the server. Anthropic's types end in a date. */
static const char *const described_tools[] = {"function", "custom", "namespace", NULL};
static const char *const builtin_tools[] = {
    "bash", "text_editor", "computer", "memory", "wait", "computer_use_preview", "local_shell", "apply_patch", NULL,
};
static const char *const search_tools[] = {"web_search", NULL};
static const char *const toolsets[] = {"computer_toolset", "browser_toolset", NULL};

/* Of the input that is not all in the body, what stays as it is between a count and the request. */
static const char *const fixed_sources[] = {"base64", "text", "file", NULL};
static const char *const fixed_fields[] = {
    "summary", "encrypted_content", "title", "context", "detail", "filename", "file_data", "file_id", "execution", NULL,
};

static const char *const tool_changes[] = {"tool_reference", "tool_definition", NULL};
static const char *const clearing_edits[] = {"clear_tool_uses", "clear_thinking", NULL};
static const char *const compacting_edits[] = {"compact", "compaction", NULL};
static const char *const ordinary_tiers[] = {"auto", "default", "flex", "standard", "standard_only", NULL};
static const char *const short_cache_lives[] = {"5m", "30m", NULL};

typedef struct Parser {
    const Terms *terms;
    ModelRequest request;
    char *values[SINGLE_TAG_COUNT];
    Style style;
    char tool_type[96], tool_execution[16]; /* of the tool that is being read */

    bool is_refused;
    Error *error;
} Parser;

static void parser_done(Parser *parser) {
    ARRAY_FOREACH(value, parser->values, SINGLE_TAG_COUNT)
        free(*value);
}

/* The first reason stands. `name` may be NULL. */
static void refuse(Parser *parser, const char *reason, const char *name) {
    if (TAKE_VALUE(parser->is_refused, true))
        return;

    if (name)
        error_format(parser->error, 0, false, "%s: \"%.80s\"", reason, name);
    else
        error_format(parser->error, 0, false, "%s", reason);
}

static bool is_among(const char *const *names, const char *name) {
    return name_lookup(names, name) >= 0;
}

static bool is_version_of(const char *const *names, const char *type) {
    const char *last = strrchr(type, '_');
    bool is_dated = last && last[1] != '\0' && consists_of(last + 1, "0123456789");
    _cleanup_free_ char *stem = xstrndup(type, is_dated ? (size_t)(last - type) : strlen(type));

    return is_among(names, stem);
}

/* 0 if the request has none. */
static uint64_t read_count(Parser *parser, RequestTag tag, uint64_t most) {
    const char *text = parser->values[tag];
    uint64_t count;

    if (!text || streq(text, "null"))
        return 0;
    if (parse_uint(text, &count) == 0 && count <= most)
        return count;

    refuse(parser, "its limits are not plain whole numbers, or are too large", text);
    return 0;
}

static void take_part_type(Parser *parser, const char *type) {
    if (streq(type, "input_audio"))
        refuse(parser, "audio has other prices", NULL);
    else if (streq(type, "compaction_trigger"))
        parser->request.may_compact = true;
    else if (is_among(context_parts, type))
        parser->request.fills_context = true;
    else if (!is_among(text_parts, type))
        refuse(parser, "the cost of this type of input is not known", type);
}

/* Only Anthropic's search says how often it may run. */
static void take_search_tool(Parser *parser, uint64_t uses) {
    if (parser->style != STYLE_MESSAGES || uses == 0 || parser->request.searches > 0)
        refuse(parser, "it uses a tool that the provider runs, with no one `max_uses`", parser->tool_type);
    parser->request.searches = uses;
}

static void end_tool(Parser *parser) {
    uint64_t uses = read_count(parser, ASKS_TOOL_USES, SEARCHES_MAX);
    bool is_in_client = streq(parser->tool_execution, "client");
    const char *type = parser->tool_type;

    if (!is_in_client && (!isempty(parser->tool_execution) || streq(type, "tool_search")))
        refuse(parser, "it uses a tool that the provider runs", type);
    else if (is_version_of(search_tools, type))
        take_search_tool(parser, uses);
    else if (is_version_of(builtin_tools, type))
        parser->request.builtin_tools++;
    else if (is_version_of(toolsets, type))
        parser->request.fills_context = true;
    else if (!isempty(type) && !is_among(described_tools, type) && !streq(type, "tool_search"))
        refuse(parser, "it uses a tool that the provider runs, or one that is not known", type);

    free(TAKE_PTR(parser->values[ASKS_TOOL_USES]));
    parser->tool_type[0] = parser->tool_execution[0] = '\0';
    parser->request.has_tools = true;
}

/* A provider may take either of two values for one key. */
static void take_once(Parser *parser, char *target, size_t size, const char *text) {
    if (!isempty(target))
        refuse(parser, "it sets a key twice", NULL);
    string_copy(target, size, isempty(text) ? "null" : text);
}

static void end_fallback(Parser *parser) {
    ModelRequest *request = &parser->request;
    Attempt attempt = {.output_tokens = read_count(parser, ASKS_FALLBACK_MAX_TOKENS, COUNT_MAX)};

    STRING_COPY(attempt.model, text_or(parser->values[ASKS_FALLBACK_MODEL], ""));
    free(TAKE_PTR(parser->values[ASKS_FALLBACK_MODEL]));
    free(TAKE_PTR(parser->values[ASKS_FALLBACK_MAX_TOKENS]));

    if (request->fallback_count == FALLBACKS_MAX)
        refuse(parser, "it names more than the limit of " STRINGIFY(FALLBACKS_MAX) " fallbacks", NULL);
    else
        request->fallbacks[request->fallback_count++] = attempt;
}

static void take_object(Parser *parser, RequestTag tag) {
    switch (tag) {
    case ASKS_TOOL:
        end_tool(parser);
        break;
    case ASKS_FALLBACK:
        end_fallback(parser);
        break;
    case ASKS_STORED_INPUT:
        parser->request.fills_context = true;
        break;
    case ASKS_CHANGING_INPUT:
        parser->request.fills_context = parser->request.may_change = true;
        break;
    case ASKS_COMPACTION:
        parser->request.may_compact = true;
        break;
    case ASKS_AUDIO:
        refuse(parser, "audio has other prices", NULL);
        break;
    case ASKS_SERVER_WORK:
        refuse(parser, SERVER_WORK_REASON, NULL);
        break;
    default:
        break;
    }
}

static void take_input_value(Parser *parser, RequestTag tag, const char *text) {
    ModelRequest *request = &parser->request;

    switch (tag) {
    case ASKS_STORED_INPUT:
        request->fills_context |= !streq(text, "null");
        break;
    case ASKS_CHANGING_INPUT:
    case ASKS_URL:
        request->fills_context |= !streq(text, "null");
        request->may_change |= !streq(text, "null") && (tag != ASKS_URL || !startswith(text, "data:"));
        break;
    case ASKS_SOURCE_TYPE:
        request->may_change |= !is_among(fixed_sources, text);
        break;
    case ASKS_THREAD:
        /* The stored turns may have asked for the long-lived cache. */
        request->fills_context = request->may_change = request->has_long_lived_cache = true;
        break;
    case ASKS_UNKNOWN_INPUT:
        if (strings_contain(&parser->terms->free_fields, text))
            break;
        request->fills_context = true;
        request->may_change |= !is_among(fixed_fields, text);
        break;
    case ASKS_PART_TYPE:
        take_part_type(parser, text);
        break;
    case ASKS_TOOL_TYPE:
        take_once(parser, parser->tool_type, sizeof(parser->tool_type), text);
        break;
    case ASKS_TOOL_EXECUTION:
        take_once(parser, parser->tool_execution, sizeof(parser->tool_execution), text);
        break;
    case ASKS_GROUPED_TOOL_TYPE:
    case ASKS_TOOL_CHANGE_TYPE:
        if (!is_among(tag == ASKS_TOOL_CHANGE_TYPE ? tool_changes : described_tools, text))
            refuse(parser, "it uses a tool that the provider runs, or one that is not known", text);
        break;
    default:
        break;
    }
}

static void take_value(Parser *parser, RequestTag tag, const char *text) {
    ModelRequest *request = &parser->request;

    switch (tag) {
    case ASKS_UNKNOWN_SETTING:
        if (!strings_contain(&parser->terms->free_fields, text))
            refuse(parser, "a field is not known to be free (see `refit secret set --free-field`)", text);
        break;
    case ASKS_FALLBACK:
        request->has_default_fallbacks |= streq(text, "default");
        if (!streq(text, "default") && !streq(text, "null"))
            refuse(parser, "these fallbacks are not known", text);
        break;
    case ASKS_EDIT_TYPE:
        request->may_compact |= is_version_of(compacting_edits, text);
        if (!is_version_of(compacting_edits, text) && !is_version_of(clearing_edits, text))
            refuse(parser, "the cost of this way of managing the context is not known", text);
        break;
    case ASKS_CACHE_TTL:
        request->has_long_lived_cache |= !is_among(short_cache_lives, text);
        break;
    case ASKS_REGION:
        request->is_regional |= streq(text, "us");
        if (!streq(text, "us") && !streq(text, "global"))
            refuse(parser, "the prices in this region are not known", text);
        break;
    case ASKS_TIER:
        if (!is_among(ordinary_tiers, text))
            refuse(parser, "that tier, speed or mode has other prices", text);
        break;
    case ASKS_MODALITY:
        if (!streq(text, "text"))
            refuse(parser, "output other than text has other prices", text);
        break;
    case ASKS_SERVER_WORK:
        if (!streq(text, "false") && !streq(text, "null"))
            refuse(parser, SERVER_WORK_REASON, NULL);
        break;
    default:
        take_input_value(parser, tag, text);
    }
}

static void on_value(int tag, const char *text, void *userdata) {
    Parser *parser = userdata;

    if (!text)
        take_object(parser, (RequestTag)tag);
    else if (tag >= SINGLE_TAG_COUNT)
        take_value(parser, (RequestTag)tag, text);
    else if (parser->values[tag])
        refuse(parser, "it sets a key twice", NULL);
    else
        parser->values[tag] = xstrndup(text, 256);
}

static bool is_true(const Parser *parser, RequestTag tag) {
    return parser->values[tag] && streq(parser->values[tag], "true");
}

int model_request_read(Style style, const Terms *terms, const char *body, size_t size, ModelRequest *ret,
                       Error *error) {
    _cleanup_(parser_done) Parser parser = {.terms = terms, .style = style, .error = error};
    Attempt *first = &parser.request.first;

    if (json_scan(body, size, request_fields, on_value, &parser, error) < 0)
        return error_set(error, -ENOTSUP, "its body is not JSON");

    STRING_COPY(first->model, text_or(parser.values[ASKS_MODEL], ""));
    first->output_tokens =
        read_count(&parser, style == STYLE_RESPONSES ? ASKS_MAX_OUTPUT_TOKENS : ASKS_MAX_TOKENS, COUNT_MAX);
    if (style == STYLE_CHAT)
        first->output_tokens = MAX(first->output_tokens, read_count(&parser, ASKS_MAX_COMPLETION_TOKENS, COUNT_MAX));
    parser.request.choices = MAX(read_count(&parser, ASKS_CHOICES, CHOICES_MAX), 1);
    parser.request.thinking_tokens = read_count(&parser, ASKS_THINKING_TOKENS, COUNT_MAX);
    parser.request.is_streamed = is_true(&parser, ASKS_STREAM);

    if (style == STYLE_CHAT && is_true(&parser, ASKS_STREAM) && !is_true(&parser, ASKS_INCLUDE_USAGE))
        refuse(&parser, "a streamed chat reports its usage only with \"stream_options\": {\"include_usage\": true}",
               NULL);
    if (parser.is_refused)
        return -ENOTSUP;

    *ret = parser.request;
    return 0;
}
