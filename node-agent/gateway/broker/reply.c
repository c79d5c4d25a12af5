#include "node-agent/gateway/broker/reply.h"

#include <stdio.h>

#include "lib/base/json.h"
#include "lib/base/text.h"

static const char *const dropped_headers[] = {"alt-svc", "connection", "keep-alive", "proxy-authenticate",
                                              "trailer", "upgrade"};

static const struct {
    int code;
    const char *status, *type;
    bool may_retry;
} refusals[] = {
    {.code = -EBADMSG, .status = "400 Bad Request", .type = "refit_bad_request"},
    {.code = -ENOKEY, .status = "401 Unauthorized", .type = "refit_token_refused"},
    {.code = -EDQUOT, .status = "402 Payment Required", .type = "refit_budget_exceeded"},
    {.code = -ENOTSUP, .status = "402 Payment Required", .type = "refit_cannot_meter"},
    {.code = -EACCES, .status = "403 Forbidden", .type = "refit_forbidden"},
    {.code = -EFBIG, .status = "413 Content Too Large", .type = "refit_too_large"},
    {.code = -EPROTONOSUPPORT, .status = "426 Upgrade Required", .type = "refit_no_upgrade"},
    {.code = -EBUSY, .status = "503 Service Unavailable", .type = "refit_unavailable", .may_retry = true},
    {.code = 0, .status = "502 Bad Gateway", .type = "refit_upstream_failed", .may_retry = true},
};

/* The value, if the line is that header's. */
static const char *value_of(const char *line, const char *name) {
    size_t length = strlen(name);

    return strncasecmp(line, name, length) == 0 && line[length] == ':'
               ? line + length + 1 + strspn(line + length + 1, " \t")
               : NULL;
}

static void send_head(Reply *reply) {
    const Request *request = reply->request;
    bool has_body = !streq(request->method, "HEAD") && reply->status != 204 && reply->status != 304;
    bool has_length = !isempty(reply->length) && !reply->is_recoded;

    reply->has_begun = true;
    reply->is_chunked = has_body && !has_length && !request->is_old;
    reply->closes = !request->keeps_alive || request->body_stage != BODY_DONE;

    scrub(&reply->scrubber, reply->held.data, reply->held.size);
    buffer_append(reply->out, reply->held.data, TAKE_VALUE(reply->held.size, 0));
    if (has_length) {
        buffer_append_text(reply->out, "Content-Length: ");
        buffer_append_text(reply->out, reply->length);
        buffer_append_text(reply->out, "\r\n");
    }
    buffer_append_text(reply->out, reply->is_chunked ? "Transfer-Encoding: chunked\r\n" : "");
    buffer_append_text(reply->out, reply->closes ? "Connection: close\r\n\r\n" : "\r\n");
}

static int note_coding(Reply *reply, const char *value) {
    _cleanup_free_ char *coding = text_to_lower(xstrdup(value));

    if (isempty(text_strip(coding)) || streq(coding, "identity"))
        return 0;

    reply->is_recoded = true;
    return TAKE_VALUE(reply->is_compressed, true) || !list_contains("gzip,x-gzip,deflate", coding) ? -EBADMSG : 0;
}

/* 1 if the header is to be passed on. Transfer codings other than chunks are refused: libcurl does not decode them, so
 * the body could not be scrubbed. */
static int note_header(Reply *reply, const char *line) {
    const char *value;

    if ((value = value_of(line, "content-length"))) {
        STRING_COPY(reply->length, consists_of(value, "0123456789") && strlen(value) < 20 ? value : "");
        return 0;
    }
    if ((value = value_of(line, "transfer-encoding"))) {
        reply->is_recoded = true;
        return strcasecmp(value, "chunked") != 0 ? -EBADMSG : 0;
    }
    if ((value = value_of(line, "content-encoding")))
        return note_coding(reply, value);
    if ((value = value_of(line, "content-type")))
        reply->is_event_stream = strcasestr(value, "text/event-stream") == value;

    ARRAY_FOREACH(name, dropped_headers, ELEMENTSOF(dropped_headers))
        if (value_of(line, *name))
            return 0;
    return 1;
}

int reply_take_header(Reply *reply, const char *data, size_t size) {
    _cleanup_free_ char *line = xstrndup(data, size);
    const char *status = strchr(line, ' ');
    int r;

    line[strcspn(line, "\r\n")] = '\0';
    if (reply->has_begun)
        return 0;

    if (reply->status == 0) {
        reply->status = status ? (unsigned)strtoul(status, NULL, 10) : 0;
        reply->held.limit = SSIZE_MAX;
        reply->held.size = 0;
        buffer_append_text(&reply->held, "HTTP/1.1");
        buffer_append_text(&reply->held, text_or(status, ""));
        buffer_append_text(&reply->held, "\r\n");
        return reply->status < 100 || reply->status == 101 ? -EBADMSG : 0;
    }

    if (reply->status < 200)
        reply->status = isempty(line) ? 0 : reply->status;
    else if (isempty(line))
        send_head(reply);
    else if ((r = note_header(reply, line)) <= 0)
        return r;
    else {
        buffer_append_text(&reply->held, line);
        buffer_append_text(&reply->held, "\r\n");
    }
    return reply->held.size > REPLY_HEAD_SIZE_MAX ? -EFBIG : 0;
}

static void send_held(Reply *reply, size_t size) {
    char line[32];

    if (size == 0)
        return;

    if (reply->is_chunked)
        buffer_append(reply->out, line, (size_t)snprintf(line, sizeof(line), "%zx\r\n", size));
    buffer_append(reply->out, reply->held.data, size);
    buffer_append_text(reply->out, reply->is_chunked ? "\r\n" : "");
    buffer_consume(&reply->held, size);
}

void reply_take_body(Reply *reply, const char *data, size_t size) {
    buffer_append(&reply->held, data, size);
    send_held(reply, scrub(&reply->scrubber, reply->held.data, reply->held.size));
}

void reply_end(Reply *reply) {
    send_held(reply, reply->held.size);
    buffer_append_text(reply->out, reply->is_chunked ? "0\r\n\r\n" : "");
}

void reply_done(Reply *reply) {
    buffer_done(&reply->held);
}

void reply_refuse(Buffer *out, int code, const Error *error) {
    _cleanup_free_ char *message = xasprintf("Refit did not complete this request: %s.", error->message), *text = NULL,
                        *whole = NULL;
    _cleanup_json_ json_t *body = NULL;
    size_t i = 0;

    while (refusals[i].code != code && refusals[i].code != 0)
        i++;

    body = json_build("{ss s{ss ss so}}", "type", "error", "error", "type", refusals[i].type, "code", refusals[i].type,
                      "message", json_text(message));
    text = json_format(body, false);
    whole = xasprintf("HTTP/1.1 %s\r\nContent-Type: application/json\r\nContent-Length: %zu\r\nX-Should-Retry: %s\r\n"
                      "Cache-Control: no-store\r\nConnection: close\r\n\r\n%s\n",
                      refusals[i].status, strlen(text) + 1, refusals[i].may_retry ? "true" : "false", text);
    buffer_append_text(out, whole);
}
