/* Finds values in a JSON text that is known to be well formed, so that one can be changed and every other byte kept. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct JsonSpan {
    const char *data; /* NULL for none */
    size_t size;
} JsonSpan;

/* Steps `*item` through a list's items, or an object's keys and values in turn. Start with a zeroed one. */
bool json_span_next(JsonSpan container, JsonSpan *item);

/* A key that is written with an escape is not found. */
JsonSpan json_span_member(JsonSpan object, const char *key);
bool json_span_is_string(JsonSpan span, const char *text);
