/* Fuzzes what the broker reads: a guest's request, its body, and a server's reply. Besides staying in bounds, a reply's
 * charge and its scrubbing may not depend on how its bytes were split. */
#include "node-agent/gateway/broker/meter.h"
#include "node-agent/gateway/broker/reply.h"
#include "tests/fuzz/target.h"

#define KEY "sk-0123456789"

static Terms terms;
static Needles *needles;

static void prepare(void) {
    if (terms_parse("{\"variable\": \"K\", \"hosts\": [\"example.com\"], \"paths\": [\"/v1\"], \"prices\": {\"*\": "
                    "{\"input\": 3, \"output\": 15}}}",
                    &terms, NULL) < 0)
        abort();

    needles = xcalloc(1, needles_size(strlen(KEY)));
    stpcpy(needles->room, KEY);
    needles_prepare(needles);
}

static void read_request(const char *data, size_t size) {
    _cleanup_(request_done) Request request = {0};
    Credential credential;
    size_t offset;
    HttpHead head;

    if (http_head_read(data, size, &head) < 0)
        return;

    request = request_parse(data, &head);
    terms_allow_target(&terms, request.target);
    ARRAY_FOREACH(header, request.headers, request.header_count) {
        if (strpbrk(header->name, "\r\n: ") || strpbrk(header->value, "\r\n"))
            abort();
        if (credential_find(header->value, &credential))
            free(credential_fill(&credential, header->name, KEY));
    }

    offset = head.size;
    for (ssize_t n; (n = request_body_peek(&request, data, size, &offset)) > 0;)
        request_body_take(&request, (size_t)n, &offset);
    if (offset > size)
        abort();
}

static uint64_t charge(const char *data, size_t size, size_t split) {
    _cleanup_(meter_done) Meter meter = {.style = STYLE_MESSAGES, .is_stream = true};

    meter_feed(&meter, data, split);
    meter_feed(&meter, data + split, size - split);
    return meter_charge(&meter, &terms, &(Estimate){.price = terms.prices, .input_money = 7, .output_money = 9}, false);
}

static void pass_reply(const char *data, size_t size, size_t split) {
    _cleanup_buffer_ Buffer out = BUFFER(SSIZE_MAX);
    _cleanup_(reply_done) Reply reply = {.out = &out,
                                         .request = &(Request){.method = "GET", .is_old = true},
                                         .scrubber = {.keys = {needles}, .count = 1}};
    size_t length;

    for (; !reply.has_begun; data += length, size -= length) {
        const char *end = memchr(data, '\n', size);

        if (!end || reply_take_header(&reply, data, length = (size_t)(end + 1 - data)) < 0)
            return;
    }

    split = MIN(split, size);
    reply_take_body(&reply, data, split);
    reply_take_body(&reply, data + split, size - split);
    reply_end(&reply);
    if (memmem(out.data, out.size, KEY, strlen(KEY)))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    size_t split = size > 0 ? data[size - 1] * size / 256 : 0;
    const char *text = (const char *)data;

    if (!needles)
        prepare();

    read_request(text, size);
    estimate_request(STYLE_CHAT, &terms, text, size, 0, &(Estimate){0}, &(Error){0});
    pass_reply(text, size, split);
    if (charge(text, size, split) != charge(text, size, 0))
        abort();
    return 0;
}
