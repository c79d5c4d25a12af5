/* Conveniences over jansson. */
#pragma once

#include <jansson.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/vector.h"

#define _cleanup_json_ _cleanup_(json_decrefp)

#define JSON_FOREACH(item, array)                                                \
    for (size_t item##_index = 0, item##_once = 1; item##_once; item##_once = 0) \
        for (json_t * item; (item = json_array_get((array), item##_index)); item##_index++)

/* json_pack() that cannot fail. Strings given to "s" must be valid UTF-8; use json_text() for others. */
json_t *json_build(const char *format, ...);

/* An object of {"key", value} pairs. Takes the values. */
typedef struct JsonMember {
    const char *key;
    json_t *value;
} JsonMember;

json_t *json_object_of(const JsonMember *members);
#define JSON_OBJECT(...) json_object_of((const JsonMember[]){__VA_ARGS__, {0}})

/* Any text as a safe, single-line string. NULL and "" become null. */
json_t *json_text(const char *text);
json_t *json_texts(const Vector *texts);

/* The text as it is, if it is UTF-8, and else as json_text() makes it. */
json_t *json_exact_text(const char *text);

/* Takes `value`, and gives JSON's null for NULL. */
static inline json_t *json_or_null(json_t *value) {
    return value ? value : json_null();
}

/* RFC 3339, or null for an unknown time. */
json_t *json_time(usec_t time);
json_t *json_count(uint64_t count);
json_t *json_seconds(usec_t duration);
json_t *json_billionths(uint64_t billionths);

/* Rounded down to a tenth, so that 100 means all. Null for a whole of nothing. */
json_t *json_percent(uint64_t part, uint64_t whole);

/* Follows a dotted path, such as "source.kind". What is missing, or of another type, reads as NULL, "" or 0. */
json_t *json_at(const json_t *object, const char *path);
const char *json_text_at(const json_t *object, const char *path);
uint64_t json_count_at(const json_t *object, const char *path);
usec_t json_time_at(const json_t *object, const char *path);
usec_t json_seconds_at(const json_t *object, const char *path);

/* `name` is how errors refer to the text. */
int json_parse(const char *name, const char *text, size_t size, json_t **ret, Error *error);
int json_read_file(const char *path, size_t limit, json_t **ret, Error *error);
char *json_format(const json_t *value, bool indented);
