#include "lib/policy/http-head.h"

#include <ctype.h>

#include "lib/base/base.h"

#define CHUNK_DIGITS_MAX 12

typedef struct Span {
    const char *data;
    size_t size;
} Span;

static bool is(Span span, const char *word) {
    return span.size == strlen(word) && strncasecmp(span.data, word, span.size) == 0;
}

/* Cuts off what comes before `separator`, or all of it if there is none. */
static Span cut(Span *span, char separator) {
    const char *found = memchr(span->data, separator, span->size);
    Span before = {.data = span->data, .size = found ? (size_t)(found - span->data) : span->size};

    span->data += before.size + !!found;
    span->size -= before.size + !!found;
    return before;
}

static bool is_token(Span span) {
    for (size_t i = 0; i < span.size; i++)
        if (!isalnum((unsigned char)span.data[i]) && (span.data[i] == '\0' || !strchr("!#$%&'*+-.^_`|~", span.data[i])))
            return false;
    return span.size > 0;
}

/* A line ends with CR and LF, and holds no other control character but a tab. */
static int take_line(Span *text, bool is_full, Span *ret) {
    for (size_t i = 0; i < text->size; i++) {
        unsigned char c = (unsigned char)text->data[i];

        if (c >= ' ' || c == '\t')
            continue;
        if (c != '\r' || (i + 1 < text->size && text->data[i + 1] != '\n'))
            return -EBADMSG;
        if (i + 1 == text->size)
            break;

        *ret = (Span){.data = text->data, .size = i};
        *text = (Span){.data = text->data + i + 2, .size = text->size - i - 2};
        return 0;
    }
    return is_full ? -EBADMSG : -EAGAIN;
}

static Span trim(Span span) {
    while (span.size > 0 && isblank((unsigned char)span.data[0]))
        span = (Span){.data = span.data + 1, .size = span.size - 1};
    while (span.size > 0 && isblank((unsigned char)span.data[span.size - 1]))
        span.size--;
    return span;
}

static bool read_number(Span digits, unsigned base, uint64_t *ret) {
    *ret = 0;
    for (size_t i = 0; i < digits.size; i++) {
        int c = tolower((unsigned char)digits.data[i]);

        if (base == 10 ? !isdigit(c) : !isxdigit(c))
            return false;
        *ret = *ret * base + (uint64_t)(isdigit(c) ? c - '0' : c - 'a' + 10);
    }
    return digits.size > 0 && digits.size <= CHUNK_DIGITS_MAX;
}

static bool read_authority(Span authority, char ret[HOST_NAME_SIZE]) {
    Span name = cut(&authority, ':');

    return host_name_normalise(name.data, name.size, ret) &&
           (authority.size == 0 || read_number(authority, 10, &(uint64_t){0}));
}

/* A target with a host in it overrides the Host line, so only a path will do. */
static bool read_request_line(Span line) {
    Span method = cut(&line, ' '), target = cut(&line, ' ');

    return is_token(method) && target.size > 0 && (target.data[0] == '/' || is(target, "*")) &&
           !memchr(target.data, '\t', target.size) && (is(line, "HTTP/1.1") || is(line, "HTTP/1.0"));
}

int http_head_read(const char *data, size_t size, HttpHead *ret) {
    Span text = {.data = data, .size = MIN(size, GREETING_SIZE_MAX)}, line;
    bool is_full = size >= GREETING_SIZE_MAX, is_old;
    unsigned hosts = 0, framings = 0, upgrades = 0;
    int r;

    r = take_line(&text, is_full, &line);
    if (r < 0)
        return r;
    if (!read_request_line(line))
        return -EBADMSG;

    is_old = line.data[line.size - 1] == '0';
    ret->body_size = 0;
    ret->is_chunked = ret->upgrades = false;

    while ((r = take_line(&text, is_full, &line)) >= 0 && line.size > 0) {
        bool is_valid = memchr(line.data, ':', line.size);
        Span name = cut(&line, ':'), value = trim(line);

        if (is(name, "host"))
            is_valid = hosts++ == 0 && read_authority(value, ret->host);
        else if (is(name, "content-length"))
            is_valid = framings++ == 0 && read_number(value, 10, &ret->body_size);
        else if (is(name, "transfer-encoding"))
            is_valid = ret->is_chunked = framings++ == 0 && is(value, "chunked") && !is_old;
        else if (is(name, "upgrade"))
            ret->upgrades = upgrades++ == 0 && is(value, "websocket");

        if (!is_valid || !is_token(name))
            return -EBADMSG;
    }

    ret->size = (size_t)(text.data - data);
    if (r < 0)
        return r;
    return hosts == 1 ? 0 : -EBADMSG;
}

int http_chunk_read(const char *data, size_t size, uint64_t *ret_size, bool *ret_is_last) {
    Span text = {.data = data, .size = MIN(size, GREETING_SIZE_MAX)}, line;
    bool is_full = size >= GREETING_SIZE_MAX;
    uint64_t length;
    int r;

    r = take_line(&text, is_full, &line);
    if (r < 0)
        return r;
    if (!read_number(cut(&line, ';'), 16, &length))
        return -EBADMSG;

    while (length == 0 && (r = take_line(&text, is_full, &line)) >= 0 && line.size > 0)
        continue;

    *ret_is_last = length == 0;
    *ret_size = (uint64_t)(text.data - data) + length;
    return r;
}

int http_chunk_end_read(const char *data, size_t size, uint64_t *ret_size) {
    *ret_size = strlen("\r\n");
    if (memcmp(data, "\r\n", MIN(size, *ret_size)) != 0)
        return -EBADMSG;
    return size < *ret_size ? -EAGAIN : 0;
}
