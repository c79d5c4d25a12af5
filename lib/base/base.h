/* The idioms that every file uses: scope-bound cleanup, ownership transfer and allocation.
 *
 * Allocation cannot fail. Every input has a ceiling, so running out of memory is a fault of the
 * machine, and every program is written to survive being killed: it aborts. */
#pragma once

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define REFIT_VERSION "0.1.0"
#define REFIT_RELEASE_DATE "2026-12-25"

#define _cleanup_(function) __attribute__((cleanup(function)))
#define _printf_(format_index, first) __attribute__((format(printf, format_index, first)))

#define ELEMENTSOF(array) (sizeof(array) / sizeof((array)[0]))
#define ARRAY_FOREACH(item, array, count) \
    for (__typeof__((array)[0]) *item = (array); item && item != (array) + (count); item++)
#define STRINGIFY_(x) #x
#define STRINGIFY(x) STRINGIFY_(x)
#define BIT(n) (1U << (n))

#define BILLION UINT64_C(1000000000)
#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#define TAKE_VALUE(variable, empty)               \
    ({                                            \
        __typeof__(variable) taken_ = (variable); \
        (variable) = (empty);                     \
        taken_;                                   \
    })
#define TAKE_PTR(pointer) TAKE_VALUE(pointer, NULL)
#define TAKE_FD(fd) TAKE_VALUE(fd, -1)
#define TAKE_STRUCT(value) TAKE_VALUE(value, (__typeof__(value)){0})

/* Defines FUNCTIONp, for use as _cleanup_(FUNCTIONp). */
#define DEFINE_CLEANUP(type, function)              \
    static inline void function##p(type *pointer) { \
        if (*pointer)                               \
            function(*pointer);                     \
    }

/* Closes *fd if it is open and marks it closed. Leaves errno alone. */
void closep(int *fd);

static inline void freep(void *pointer) {
    free(*(void **)pointer);
}

#define _cleanup_free_ _cleanup_(freep)
#define _cleanup_close_ _cleanup_(closep)

/* Passes through what an allocator returned, unless that is NULL. */
void *must(void *allocated) __attribute__((returns_nonnull));

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) _printf_(1, 2) __attribute__((returns_nonnull));
void *xmemdup(const void *data, size_t size) __attribute__((returns_nonnull));

#define new0(type) ((type *)xcalloc(1, sizeof(type)))

/* Appends a zeroed element to a heap array and returns it. Capacity is the next power of two. */
void *array_grow(void *array, size_t count, size_t element_size) __attribute__((returns_nonnull));
#define ARRAY_APPEND(array, count) ((array) = array_grow((array), (count), sizeof(*(array))), &(array)[(count)++])

/* Orders two numbers as strcmp orders strings. */
#define CMP(a, b) (((a) > (b)) - ((a) < (b)))
