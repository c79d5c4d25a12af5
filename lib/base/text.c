#include "lib/base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

const char *startswith(const char *text, const char *prefix) {
    size_t length = strlen(prefix);

    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool endswith(const char *text, const char *suffix) {
    size_t length = strlen(text), suffix_length = strlen(suffix);

    return length >= suffix_length && streq(text + length - suffix_length, suffix);
}

bool consists_of(const char *text, const char *characters) {
    return text[strspn(text, characters)] == '\0';
}

bool text_is_hex(const char *text, size_t length) {
    return strnlen(text, length + 1) == length && consists_of(text, "0123456789abcdef");
}

void string_copy(char *target, size_t size, const char *text) {
    size_t length = strnlen(text, size - 1);

    memmove(target, text, length);
    target[length] = '\0';
}

void string_replace(char **target, const char *text) {
    char *copy = xstrdup(text);

    free(*target);
    *target = copy;
}

void text_wipep(char **text) {
    if (*text)
        explicit_bzero(*text, strlen(*text));
    free(*text);
}

char *text_strip(char *text) {
    size_t length;

    while (isspace((unsigned char)*text))
        text++;

    length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

char *text_to_lower(char *text) {
    for (char *p = text; *p; p++)
        *p = (char)tolower((unsigned char)*p);
    return text;
}

char *text_to_upper(char *text) {
    for (char *p = text; *p; p++)
        *p = (char)toupper((unsigned char)*p);
    return text;
}

char *text_next_line(char **cursor) {
    char *line = *cursor, *end;

    if (isempty(line))
        return NULL;

    end = strchrnul(line, '\n');
    *cursor = *end ? end + 1 : end;
    if (end > line && end[-1] == '\r')
        end--;
    *end = '\0';
    return line;
}

char *text_skip_bom(char *text) {
    return startswith(text, "\xef\xbb\xbf") ? text + 3 : text;
}

/* Of a UTF-8 sequence of several bytes, from its first. */
static size_t sequence_length(unsigned char first) {
    if (first >= 0xf0)
        return 4;
    return first >= 0xe0 ? 3 : 2;
}

/* The length of the printable character at `text`, or 0. */
static size_t printable_length(const unsigned char *text) {
    static const uint32_t smallest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    size_t length = sequence_length(text[0]);
    uint32_t point = text[0] & (0x7fU >> length);

    if (text[0] < 0x80)
        return text[0] >= ' ' && text[0] != 0x7f;
    if (text[0] < 0xc0 || text[0] > 0xf4)
        return 0;

    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text[i] & 0x3fU);
    }

    if (point < smallest[length] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
        return 0;
    return length;
}

char *text_disarm(char *text) {
    for (char *p = text; *p;) {
        size_t length = printable_length((unsigned char *)p);

        if (length == 0)
            *p = strchr("\t\r\n", *p) ? ' ' : '?';
        p += MAX(length, 1);
    }
    return text;
}

int name_lookup(const char *const *names, const char *name) {
    for (int i = 0; names[i]; i++)
        if (streq(names[i], name))
            return i;
    return -1;
}

int parse_uint(const char *text, uint64_t *ret) {
    uint64_t value;

    if (isempty(text) || !consists_of(text, "0123456789"))
        return -EINVAL;

    errno = 0;
    value = strtoull(text, NULL, 10);
    if (errno != 0)
        return -EINVAL;

    *ret = value;
    return 0;
}

int parse_quantity(const char *text, const Unit *units, uint64_t *ret) {
    size_t length = strspn(text, "0123456789.");
    char *end;
    double number = strtod(text, &end);

    if (length == 0 || end != text + length)
        return -EINVAL;

    end += strspn(end, " ");
    for (const Unit *unit = units; unit->name; unit++) {
        if (strcasecmp(end, unit->name) != 0)
            continue;
        if (number * (double)unit->factor >= 0x1p62)
            return -EINVAL;

        *ret = (uint64_t)llround(number * (double)unit->factor);
        return 0;
    }
    return -EINVAL;
}

int parse_size(const char *text, uint64_t *ret_bytes) {
    static const Unit units[] = {
        {"K", KIB},  {"KB", KIB},  {"KiB", KIB},      {"M", MIB},         {"MB", MIB},         {"MiB", MIB}, {"G", GIB},
        {"GB", GIB}, {"GiB", GIB}, {"T", 1024 * GIB}, {"TB", 1024 * GIB}, {"TiB", 1024 * GIB}, {0},
    };

    return parse_quantity(text, units, ret_bytes);
}

const char *format_size(char text[SIZE_TEXT_SIZE], uint64_t bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    double value = (double)bytes;
    size_t unit = 0;

    for (; value >= 1024 && unit + 1 < ELEMENTSOF(units); unit++)
        value /= 1024;

    snprintf(text, SIZE_TEXT_SIZE, "%.*f %s", value == (double)(uint64_t)value ? 0 : 1, value, units[unit]);
    return text;
}
