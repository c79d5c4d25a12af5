/* What a guest is sent: a server's reply, scrubbed and framed afresh, or the broker's own refusal. This is pure. */
#pragma once

#include "node-agent/gateway/broker/request.h"
#include "node-agent/gateway/broker/scrub.h"

#define REPLY_HEAD_SIZE_MAX (64 * KIB)

typedef struct Reply {
    Buffer *out;
    const Request *request;
    Scrubber scrubber;

    Buffer held; /* the head so far, and then what the scrubber is not sure of */
    unsigned status;
    char length[24];
    bool is_recoded, is_compressed, is_event_stream;
    bool has_begun, is_chunked, closes;
} Reply;

/* A line as libcurl gives it. -EBADMSG if the reply cannot be passed on safely, and -EFBIG if its head is too long. */
int reply_take_header(Reply *reply, const char *data, size_t size);

/* The body has been decompressed. */
void reply_take_body(Reply *reply, const char *data, size_t size);
void reply_end(Reply *reply);
void reply_done(Reply *reply);

/* An error in the form that Anthropic's and OpenAI's SDKs both show. The connection must then close. */
void reply_refuse(Buffer *out, int code, const Error *error);
