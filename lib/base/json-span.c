#include "lib/base/json-span.h"

#include <string.h>

#define SEPARATORS " \t\r\n,:"

static const char *skip_separators(const char *next, const char *end) {
    while (next < end && strchr(SEPARATORS, *next))
        next++;
    return next;
}

static const char *skip_value(const char *next, const char *end) {
    bool in_string = false;
    size_t depth = 0;

    for (; next < end; next++) {
        if (in_string && *next == '\\' && next + 1 < end)
            next++;
        else if (*next == '"')
            in_string = !in_string;
        else if (in_string)
            continue;
        else if (depth == 0 && strchr(SEPARATORS "]}", *next))
            break;
        else if (*next == '[' || *next == '{')
            depth++;
        else if (*next == ']' || *next == '}')
            depth--;
    }
    return next;
}

bool json_span_next(JsonSpan container, JsonSpan *item) {
    const char *end, *start;

    if (!container.data)
        return false;

    end = container.data + container.size;
    start = skip_separators(container.data, end);
    if (start == end || !strchr("[{", *start))
        return false;

    start = skip_separators(item->data ? item->data + item->size : start + 1, end);
    *item = (JsonSpan){.data = start, .size = (size_t)(skip_value(start, end) - start)};
    return item->size > 0;
}

bool json_span_is_string(JsonSpan span, const char *text) {
    return span.size == strlen(text) + 2 && span.data[0] == '"' && memcmp(span.data + 1, text, strlen(text)) == 0;
}

JsonSpan json_span_member(JsonSpan object, const char *key) {
    for (JsonSpan item = {0}; json_span_next(object, &item);) {
        bool is_wanted = json_span_is_string(item, key);

        if (!json_span_next(object, &item))
            break;
        if (is_wanted)
            return item;
    }
    return (JsonSpan){0};
}
