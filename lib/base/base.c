#include "lib/base/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void closep(int *fd) {
    int saved = errno;

    if (*fd >= 0)
        close(TAKE_FD(*fd));
    errno = saved;
}

void *must(void *allocated) {
    if (!allocated) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return allocated;
}

void *xcalloc(size_t count, size_t size) {
    return must(calloc(MAX(count, 1), MAX(size, 1)));
}

char *xstrdup(const char *text) {
    return must(strdup(text));
}

char *xstrndup(const char *text, size_t length) {
    return must(strndup(text, length));
}

char *xasprintf(const char *format, ...) {
    va_list arguments;
    char *text;

    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    return must(text);
}

void *xmemdup(const void *data, size_t size) {
    void *copy = must(malloc(MAX(size, 1)));

    return size > 0 ? memcpy(copy, data, size) : copy;
}

void *array_grow(void *array, size_t count, size_t element_size) {
    if ((count & (count - 1)) == 0)
        array = must(reallocarray(array, count > 0 ? 2 * count : 1, element_size));

    memset((char *)array + count * element_size, 0, element_size);
    return array;
}
