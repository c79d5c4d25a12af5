/* A growing run of bytes with a ceiling. A NUL always follows the data, so text can be used as it is. */
#pragma once

#include "lib/base/base.h"

typedef struct Buffer {
    char *data; /* NULL until the first append */
    size_t size;
    size_t capacity;
    size_t limit;
} Buffer;

#define BUFFER(ceiling) ((Buffer){.limit = (ceiling)})

/* -ENOBUFS, with nothing added, where the ceiling would be passed. */
int buffer_append(Buffer *buffer, const void *data, size_t size);

int buffer_append_text(Buffer *buffer, const char *text);

/* Appends, and drops from the front whatever no longer fits. */
void buffer_append_tail(Buffer *buffer, const void *data, size_t size);

/* Drops bytes from the front. */
void buffer_consume(Buffer *buffer, size_t size);

/* Passes on each whole line without its end, and drops it. A negative return stops that, and is the result. */
int buffer_take_lines(Buffer *buffer, int (*on_line)(const char *line, void *userdata), void *userdata);

/* Never NULL. */
char *buffer_text(Buffer *buffer);

/* The last `count` lines that are not blank, joined into one that is safe to print. */
char *buffer_last_lines(const Buffer *buffer, size_t count);

void buffer_done(Buffer *buffer);
#define _cleanup_buffer_ _cleanup_(buffer_done)
