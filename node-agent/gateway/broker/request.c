#include "node-agent/gateway/broker/request.h"

#include <ctype.h>
#include <sodium.h>

#include "lib/base/base64.h"
#include "lib/base/text.h"

/* Hop-by-hop headers, those that libcurl writes itself, and those that make a server act on another method, path or
 * host than was checked. */
static const char *const dropped_headers[] = {
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "upgrade",
    "http2-settings",
    "accept-encoding",
    "content-length",
    "expect",
    "host",
    "transfer-encoding",
    "forwarded",
    "x-forwarded-host",
    "x-forwarded-prefix",
    "x-forwarded-uri",
    "x-host",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
    NULL,
};

/* Only these schemes get a key. Under another, a server might decode the key and echo it in a form that is not
 * scrubbed. */
static const char *const plain_schemes[] = {"", "bearer ", "token ", "key ", "apikey ", "api-key ", "bot "};

static void take_header(Request *request, const char *name, const char *value) {
    char plain[32];

    /* CGI cannot tell "_" from "-". */
    STRING_COPY(plain, name);
    for (char *c = plain; *c; c++)
        *c = *c == '_' ? '-' : (char)tolower((unsigned char)*c);

    if (strcasecmp(name, "host") == 0 && strchr(value, ':'))
        request->port = (uint16_t)MIN(strtoul(strchr(value, ':') + 1, NULL, 10), UINT16_MAX);
    request->keeps_alive &= !streq(plain, "connection") || !strcasestr(value, "close");
    request->expects_continue |= streq(plain, "expect") && !request->is_old;
    request->upgrades |= streq(plain, "upgrade");
    request->is_encoded |= streq(plain, "content-encoding");

    if (name_lookup(dropped_headers, plain) < 0)
        *ARRAY_APPEND(request->headers, request->header_count) = (Header){.name = name, .value = value};
}

Request request_parse(const char *data, const HttpHead *head) {
    Request request = {
        .text = xstrndup(data, head->size),
        .port = 443,
        .is_chunked = head->is_chunked,
        .body_size = head->body_size,
        .body_left = head->body_size,
    };
    char *cursor = request.text, *line = text_next_line(&cursor);

    request.method = strsep(&line, " ");
    request.target = strsep(&line, " ");
    request.is_old = streq(line, "HTTP/1.0");
    request.keeps_alive = !request.is_old;
    if (head->is_chunked)
        request.body_stage = BODY_CHUNK;
    else
        request.body_stage = head->body_size > 0 ? BODY_DATA : BODY_DONE;

    while (!isempty(line = text_next_line(&cursor))) {
        const char *name = strsep(&line, ":");

        take_header(&request, name, text_strip(line));
    }
    return request;
}

void request_done(Request *request) {
    free(request->text);
    free(request->headers);
}

static int read_framing(Request *request, const char *data, size_t size, size_t *offset) {
    uint64_t extent;
    bool is_last;
    size_t line;
    int r;

    if (request->body_stage == BODY_CHUNK_END) {
        r = http_chunk_end_read(data, size, &extent);
        *offset += r < 0 ? 0 : extent;
        request->body_stage = r < 0 ? BODY_CHUNK_END : BODY_CHUNK;
        return r;
    }

    r = http_chunk_read(data, size, &extent, &is_last);
    if (r < 0)
        return r;

    line = is_last ? extent : (size_t)((const char *)memchr(data, '\n', size) + 1 - data);
    *offset += line;
    request->body_left = extent - line;
    request->body_stage = is_last ? BODY_DONE : BODY_DATA;
    return 0;
}

ssize_t request_body_peek(Request *request, const char *data, size_t size, size_t *offset) {
    while (request->body_stage != BODY_DONE) {
        int r;

        if (*offset == size)
            return -EAGAIN;
        if (request->body_stage == BODY_DATA)
            return (ssize_t)MIN(request->body_left, size - *offset);

        r = read_framing(request, data + *offset, size - *offset, offset);
        if (r < 0)
            return r;
    }
    return 0;
}

void request_body_take(Request *request, size_t size, size_t *offset) {
    *offset += size;
    request->body_left -= size;
    if (request->body_left == 0)
        request->body_stage = request->is_chunked ? BODY_CHUNK_END : BODY_DONE;
}

static bool find_in_basic(const char *encoded, Credential *ret) {
    _cleanup_buffer_ Buffer pair = {0};
    char *colon;

    if (base64_decode(encoded, &pair) < 0 || pair.size >= sizeof(ret->before) || !(colon = strchr(pair.data, ':')))
        return false;

    ret->is_basic = true;
    if (task_token_parse(colon + 1, &ret->token)) {
        string_copy(ret->before, (size_t)(colon - pair.data) + 2, pair.data);
        return true;
    }

    STRING_COPY(ret->after, colon);
    *colon = '\0';
    return task_token_parse(pair.data, &ret->token);
}

bool credential_find(const char *value, Credential *ret) {
    ret->is_basic = false;
    ret->before[0] = ret->after[0] = '\0';

    if (strncasecmp(value, "basic ", strlen("basic ")) == 0)
        return find_in_basic(value + strlen("basic "), ret);

    ARRAY_FOREACH(scheme, plain_schemes, ELEMENTSOF(plain_schemes))
        if (strncasecmp(value, *scheme, strlen(*scheme)) == 0 &&
            task_token_parse(value + strlen(*scheme), &ret->token)) {
            string_copy(ret->before, strlen(*scheme) + 1, value);
            return true;
        }
    return false;
}

/* Allocates the full size at once, because growing would leave a copy of the key in freed memory. */
static char *concatenate(const char *a, const char *b, const char *c, const char *d) {
    char *text = xcalloc(1, strlen(a) + strlen(b) + strlen(c) + strlen(d) + 1);

    stpcpy(stpcpy(stpcpy(stpcpy(text, a), b), c), d);
    return text;
}

char *credential_fill(const Credential *credential, const char *name, const char *key) {
    _cleanup_(text_wipep) char *pair = NULL, *encoded = NULL;

    if (!credential->is_basic)
        return concatenate(name, ": ", credential->before, key);

    pair = concatenate(credential->before, key, credential->after, "");
    encoded = base64_encode(pair, strlen(pair));
    return concatenate(name, ": Basic ", encoded, "");
}
