#include "node-agent/gateway/broker/count.h"

#include "lib/base/json-span.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "node-agent/gateway/broker/usage.h"

#define ANSWER_SIZE_MAX (4 * KIB)
#define TIMEOUT_SECONDS 20L

/* What is no input, and which the counting endpoints refuse. Every other key is sent, so none goes uncounted. */
static const char *const settings[] = {
    "max_tokens",
    "max_output_tokens",
    "max_tool_calls",
    "stream",
    "stream_options",
    "temperature",
    "top_k",
    "top_p",
    "top_logprobs",
    "stop_sequences",
    "metadata",
    "client_metadata",
    "user",
    "safety_identifier",
    "service_tier",
    "inference_geo",
    "store",
    "include",
    "prompt_cache_key",
    "prompt_cache_retention",
};

static bool is_setting(JsonSpan key) {
    ARRAY_FOREACH(name, settings, ELEMENTSOF(settings))
        if (json_span_is_string(key, *name))
            return true;
    return false;
}

static Buffer copy_input(const Buffer *body) {
    const JsonSpan whole = {.data = body->data, .size = body->size};
    Buffer input = BUFFER(body->size + 2);

    for (JsonSpan key = {0}, value; json_span_next(whole, &key); key = value) {
        value = key;
        json_span_next(whole, &value);
        if (is_setting(key))
            continue;

        buffer_append_text(&input, input.size == 0 ? "{" : ",");
        buffer_append(&input, key.data, (size_t)(value.data + value.size - key.data));
    }
    buffer_append_text(&input, "}");
    return input;
}

static size_t on_download(char *data, size_t one, size_t size, void *userdata) {
    return buffer_append(userdata, data, size) < 0 ? 0 : size;
}

static void on_end(Transfer *transfer, CURLcode result) {
    Count *count = CONTAINER_OF(transfer, Count, transfer);
    _cleanup_json_ json_t *answer = json_loads(buffer_text(&count->answer), 0, NULL);
    long status = 0;

    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    if (result == CURLE_OK && status == 200)
        count->tokens = MIN(json_count_at(answer, "input_tokens"), TOKENS_MAX);
    count->may_work_later = result != CURLE_OK || status == 429 || status >= 500;

    count_done(count);
    poller_ask_turn(&count->client->handler, 0);
}

void count_start(Count *count, Client *client, const Request *request, const Permit *permit, Style style,
                 const Buffer *body) {
    int path_length = (int)strcspn(request->target, "?");
    _cleanup_free_ char *target =
        xasprintf("%.*s/%s%s", path_length, request->target, style == STYLE_MESSAGES ? "count_tokens" : "input_tokens",
                  request->target + path_length);
    Request asking = *request;

    asking.target = target;
    *count = (Count){.client = client, .body = copy_input(body), .answer = BUFFER(ANSWER_SIZE_MAX)};
    count->outgoing = outgoing_build(&asking, client->origin, permit, &count->body);
    count->transfer = (Transfer){.on_end = on_end, .easy = count->outgoing.easy};

    curl_easy_setopt(count->outgoing.easy, CURLOPT_WRITEFUNCTION, on_download);
    curl_easy_setopt(count->outgoing.easy, CURLOPT_WRITEDATA, &count->answer);
    curl_easy_setopt(count->outgoing.easy, CURLOPT_TIMEOUT, TIMEOUT_SECONDS);
    outgoing_route(&count->outgoing, &client->handoff, client->address);
    transfer_start(&client->account->transfers, &count->transfer);
}

void count_done(Count *count) {
    if (!count->client)
        return;

    transfer_stop(&count->client->account->transfers, &count->transfer);
    outgoing_done(&count->outgoing);
    count->outgoing = (Outgoing){0};
    buffer_done(&count->body);
    buffer_done(&count->answer);
}
