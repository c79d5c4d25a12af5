#include "lib/base/buffer.h"

#include "lib/base/text.h"
#include "lib/base/vector.h"

#define FIRST_CAPACITY 256

int buffer_append(Buffer *buffer, const void *data, size_t size) {
    if (size > buffer->limit - buffer->size)
        return -ENOBUFS;

    if (buffer->size + size >= buffer->capacity) {
        buffer->capacity = MAX(buffer->size + size, MIN(MAX(2 * buffer->capacity, FIRST_CAPACITY), buffer->limit)) + 1;
        buffer->data = must(realloc(buffer->data, buffer->capacity));
    }

    if (size > 0)
        memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
    return 0;
}

int buffer_append_text(Buffer *buffer, const char *text) {
    return buffer_append(buffer, text, strlen(text));
}

void buffer_append_tail(Buffer *buffer, const void *data, size_t size) {
    size_t kept = MIN(size, buffer->limit), room = buffer->limit - buffer->size;

    if (kept > room)
        buffer_consume(buffer, kept - room);
    buffer_append(buffer, (const char *)data + size - kept, kept);
}

void buffer_consume(Buffer *buffer, size_t size) {
    assert(size <= buffer->size);
    if (size == 0)
        return;

    buffer->size -= size;
    memmove(buffer->data, buffer->data + size, buffer->size + 1);
}

int buffer_take_lines(Buffer *buffer, int (*on_line)(const char *line, void *userdata), void *userdata) {
    char *start = buffer_text(buffer), *stop = start + buffer->size;
    int r = 0;

    for (char *end; r >= 0 && (end = memchr(start, '\n', (size_t)(stop - start))); start = end + 1) {
        *end = '\0';
        r = on_line(start, userdata);
    }

    buffer_consume(buffer, (size_t)(start - buffer->data));
    return MIN(r, 0);
}

char *buffer_text(Buffer *buffer) {
    buffer_append(buffer, "", 0);
    return buffer->data;
}

char *buffer_last_lines(const Buffer *buffer, size_t count) {
    _cleanup_free_ char *copy = xstrdup(text_or(buffer->data, ""));
    _cleanup_vector_ Vector lines = {0};

    for (char *cursor = copy, *line; (line = text_next_line(&cursor));) {
        line = text_strip(line);
        if (!isempty(line))
            vector_push(&lines, line);
        if (lines.count > count)
            vector_remove_at(&lines, 0);
    }
    return text_disarm(strings_join(&lines, " | "));
}

void buffer_done(Buffer *buffer) {
    free(buffer->data);
    *buffer = BUFFER(buffer->limit);
}
