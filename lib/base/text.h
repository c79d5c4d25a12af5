/* Comparing, splitting and reading strings. */
#pragma once

#include "lib/base/base.h"

static inline bool streq(const char *a, const char *b) {
    return a == b || strcmp(a, b) == 0;
}

static inline bool isempty(const char *text) {
    return !text || text[0] == '\0';
}

static inline const char *text_or(const char *text, const char *fallback) {
    return text ? text : fallback;
}

static inline const char *plural(uint64_t count, const char *one, const char *many) {
    return count == 1 ? one : many;
}

/* What follows the prefix, or NULL. */
const char *startswith(const char *text, const char *prefix);
bool endswith(const char *text, const char *suffix);
bool consists_of(const char *text, const char *characters);

/* Whether it is exactly `length` hexadecimal digits, in lower case. */
bool text_is_hex(const char *text, size_t length);

/* Copies as much as fits into an array. */
void string_copy(char *target, size_t size, const char *text);
#define STRING_COPY(array, text) string_copy((array), sizeof(array), (text))

/* Replaces a heap string with a copy of `text`, which may be the old one. */
void string_replace(char **target, const char *text);

/* For _cleanup_(): frees a string that held a secret. */
void text_wipep(char **text);

/* Cuts white space off both ends, in place. */
char *text_strip(char *text);

char *text_to_upper(char *text);
char *text_to_lower(char *text);

/* Cuts the next line out of a mutable text and advances. Drops a CR before the LF. NULL at the end. */
char *text_next_line(char **cursor);

/* Skips a UTF-8 byte order mark. */
char *text_skip_bom(char *text);

/* Makes untrusted text safe for a terminal, a log and JSON, in place: line breaks and tabs become
 * spaces, and other control characters and broken UTF-8 become '?'. */
char *text_disarm(char *text);

static inline void string_replace_disarmed(char **target, const char *text) {
    string_replace(target, text);
    text_disarm(*target);
}

/* The index of `name` in a table of names that ends with NULL, or -1. */
int name_lookup(const char *const *names, const char *name);

/* Decimal digits and nothing else. */
int parse_uint(const char *text, uint64_t *ret);

/* "512M", "1.5 GiB": the unit is required, and binary. */
int parse_size(const char *text, uint64_t *ret_bytes);

#define SIZE_TEXT_SIZE 32
const char *format_size(char text[SIZE_TEXT_SIZE], uint64_t bytes);
#define FORMAT_SIZE(bytes) format_size((char[SIZE_TEXT_SIZE]){0}, (bytes))

/* A number and one of `units`, in any letter case. The table ends with a NULL name. */
typedef struct Unit {
    const char *name;
    uint64_t factor;
} Unit;
int parse_quantity(const char *text, const Unit *units, uint64_t *ret);
