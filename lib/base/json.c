#include "lib/base/json.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

json_t *json_build(const char *format, ...) {
    va_list arguments;
    json_t *value;

    va_start(arguments, format);
    value = json_vpack_ex(NULL, 0, format, arguments);
    va_end(arguments);

    assert(value);
    return value;
}

json_t *json_object_of(const JsonMember *members) {
    json_t *object = must(json_object());

    for (; members->key; members++)
        json_object_set_new_nocheck(object, members->key, must(members->value));
    return object;
}

json_t *json_text(const char *text) {
    _cleanup_free_ char *copy = NULL;

    if (isempty(text))
        return json_null();

    copy = xstrdup(text);
    return must(json_string(text_disarm(copy)));
}

json_t *json_texts(const Vector *texts) {
    json_t *list = json_array();

    VECTOR_FOREACH(const char, text, texts)
        json_array_append_new(list, json_text(text));
    return list;
}

json_t *json_exact_text(const char *text) {
    json_t *exact = json_string(text);

    return exact ? exact : json_text(text);
}

json_t *json_time(usec_t time) {
    return time > 0 ? json_text(FORMAT_TIME(time)) : json_null();
}

json_t *json_count(uint64_t count) {
    return must(json_integer((json_int_t)count));
}

json_t *json_seconds(usec_t duration) {
    uint64_t milliseconds = duration / USEC_PER_MSEC;

    return must(json_real((double)milliseconds / 1000));
}

json_t *json_billionths(uint64_t billionths) {
    return json_real((double)billionths / BILLION);
}

json_t *json_percent(uint64_t part, uint64_t whole) {
    uint64_t tenths = whole > 0 ? 1000 * part / whole : 0;

    return whole > 0 ? must(json_real((double)tenths / 10)) : json_null();
}

json_t *json_at(const json_t *object, const char *path) {
    for (const char *dot; (dot = strchr(path, '.')); path = dot + 1)
        object = json_object_getn(object, path, (size_t)(dot - path));
    return json_object_get(object, path);
}

const char *json_text_at(const json_t *object, const char *path) {
    return text_or(json_string_value(json_at(object, path)), "");
}

uint64_t json_count_at(const json_t *object, const char *path) {
    json_int_t value = json_integer_value(json_at(object, path));

    return value > 0 ? (uint64_t)value : 0;
}

usec_t json_time_at(const json_t *object, const char *path) {
    usec_t time;

    return parse_time(json_text_at(object, path), &time) < 0 ? 0 : time;
}

usec_t json_seconds_at(const json_t *object, const char *path) {
    return (usec_t)(MAX(json_number_value(json_at(object, path)), 0) * USEC_PER_SEC);
}

int json_parse(const char *name, const char *text, size_t size, json_t **ret, Error *error) {
    size_t start = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t problem;
    json_t *value = json_loadb(text + start, size - start, JSON_REJECT_DUPLICATES, &problem);

    if (!value && json_error_code(&problem) == json_error_stack_overflow)
        return error_set(error, -EINVAL, "%s is nested deeper than the limit of %d levels", name,
                         JSON_PARSER_MAX_DEPTH);
    if (!value)
        return error_set(error, -EINVAL, "%s is not valid JSON: line %d, column %d: %s", name, problem.line,
                         problem.column, problem.text);

    *ret = value;
    return 0;
}

int json_read_file(const char *path, size_t limit, json_t **ret, Error *error) {
    _cleanup_free_ char *text = NULL;
    int r;

    r = file_read_text(path, limit, &text, error);
    if (r < 0)
        return r;

    return json_parse(path, text, strlen(text), ret, error);
}

char *json_format(const json_t *value, bool indented) {
    return must(
        json_dumps(value, (indented ? JSON_INDENT(2) : JSON_COMPACT) | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));
}
