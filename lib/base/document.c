#include "lib/base/document.h"

#include <stdio.h>

#include "lib/base/text.h"

void document_done(Document *document) {
    json_decref(TAKE_PTR(document->root));
    json_decref(TAKE_PTR(document->lines));
}

int document_error(const Document *document, const char *key, Error *error, const char *format, ...) {
    json_int_t line = json_integer_value(json_object_get(document->lines, key));
    char problem[ERROR_MESSAGE_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(problem, sizeof(problem), format, arguments);
    va_end(arguments);

    if (line > 0)
        return error_set(error, -EINVAL, "%s:%lld: \"%.64s\" %s", document->name, line, key, problem);
    return error_set(error, -EINVAL, "%s: \"%.64s\" %s", document->name, key, problem);
}

int document_item_error(const Document *document, const char *key, size_t index, Error *error, const char *format,
                        ...) {
    _cleanup_free_ char *place = xasprintf("%s %zu", key, index);
    const json_t *line = json_object_get(document->lines, place);
    char problem[ERROR_MESSAGE_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(problem, sizeof(problem), format, arguments);
    va_end(arguments);

    if (!line)
        line = json_object_get(document->lines, key);
    if (line)
        return error_set(error, -EINVAL, "%s:%lld: %s", document->name, json_integer_value(line), problem);
    return error_set(error, -EINVAL, "%s: item %zu of \"%s\": %s", document->name, index + 1, key, problem);
}

static const char *lower_keys(json_t **object) {
    _cleanup_json_ json_t *lowered = json_object();
    const char *key;
    json_t *value;

    json_object_foreach(*object, key, value) {
        _cleanup_free_ char *lower = text_to_lower(xstrdup(key));

        if (json_object_get(lowered, lower))
            return key;
        json_object_set(lowered, lower, value);
    }

    json_decref(*object);
    *object = TAKE_PTR(lowered);
    return NULL;
}

int document_lower_keys(Document *document, Error *error) {
    const char *repeated = json_is_object(document->root) ? lower_keys(&document->root) : NULL;

    if (repeated)
        return document_error(document, repeated, error, "is set twice");

    lower_keys(&document->lines);
    return 0;
}
