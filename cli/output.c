#include "cli/output.h"

#include <stdio.h>

#include "cli/amounts.h"
#include "lib/base/digest.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/vector.h"

#define COLUMNS_MAX 32
#define BRIEF_LENGTH 60

void print_json(const json_t *value) {
    _cleanup_free_ char *text = json_format(value, true);

    puts(text);
}

void print_result(bool json, const json_t *result, void (*print_for_people)(const json_t *result)) {
    if (json)
        print_json(result);
    else
        print_for_people(result);
}

static char *format_cell(json_t *value, Format format);

static char *format_collection(json_t *collection, Format format) {
    _cleanup_strings_ Vector parts = {0};
    const char *key;
    json_t *value;

    JSON_FOREACH(item, collection)
        vector_push(&parts, format_cell(item, format));
    json_object_foreach(collection, key, value)
        vector_push(&parts, xasprintf("%s=%s", key, text_or(json_string_value(value), "")));
    return strings_join(&parts, ", ");
}

static char *format_cell(json_t *value, Format format) {
    const char *text = json_string_value(value);
    uint64_t number = (uint64_t)json_integer_value(value);

    if (!value || json_is_null(value))
        return xstrdup("");
    if (format == SHOW_AMOUNTS)
        return amounts_format(value);
    if (json_is_array(value) || json_is_object(value))
        return format_collection(value, format);
    if (json_is_boolean(value))
        return xstrdup(json_is_true(value) ? "yes" : "no");

    if (text && format == SHOW_BRIEF && strlen(text) > BRIEF_LENGTH)
        return xasprintf("%.*s...", BRIEF_LENGTH - 3, text);
    if (text && format == SHOW_DIGEST)
        return xasprintf(DIGEST_SHORT, text);
    if (text && format == SHOW_TIME)
        return xasprintf("%.19sZ", text);
    if (text)
        return xstrdup(text);

    if (format == SHOW_MIB || format == SHOW_BYTES)
        return xstrdup(FORMAT_SIZE(format == SHOW_MIB ? number * MIB : number));
    if (format == SHOW_SECONDS)
        return xstrdup(FORMAT_DURATION((usec_t)(json_number_value(value) * (double)USEC_PER_SEC)));
    if (format == SHOW_PERCENT)
        return xasprintf("%g%%", json_number_value(value));
    return json_format(value, false);
}

char *format_at(const json_t *object, const char *path, Format format) {
    return text_disarm(format_cell(json_at(object, path), format));
}

static char *cell(const json_t *object, const Column *column) {
    return format_at(object, column->path, column->format);
}

static void print_row(const json_t *row, const Column *columns, const size_t *widths) {
    _cleanup_strings_ Vector cells = {0};
    _cleanup_free_ char *line = NULL;

    for (size_t i = 0; columns[i].heading; i++) {
        _cleanup_free_ char *text = row ? cell(row, &columns[i]) : xstrdup(columns[i].heading);

        if (widths[i] > 0)
            vector_push(&cells,
                        xasprintf("%-*s", (int)widths[i], isempty(text) && columns[i + 1].heading ? "-" : text));
    }

    line = strings_join(&cells, "  ");
    puts(text_strip(line));
}

void print_table(const json_t *rows, const Column *columns) {
    size_t widths[COLUMNS_MAX] = {0};

    JSON_FOREACH(row, rows)
        for (size_t i = 0; columns[i].heading; i++) {
            _cleanup_free_ char *text = cell(row, &columns[i]);

            assert(i < COLUMNS_MAX);
            if (!isempty(text))
                widths[i] = MAX(widths[i], MAX(strlen(text), strlen(columns[i].heading)));
        }

    print_row(NULL, columns, widths);
    JSON_FOREACH(row, rows)
        print_row(row, columns, widths);
}

static void print_csv_cell(const char *text) {
    const char *start = text + strspn(text, " ");
    bool is_quoted = strpbrk(text, ",;\"");

    if (is_quoted)
        putchar('"');
    if (*start && strchr("=+-@", *start))
        putchar('\'');
    for (; *text; text++) {
        if (*text == '"')
            putchar('"');
        putchar(*text);
    }
    if (is_quoted)
        putchar('"');
}

void print_csv(const json_t *rows, const Column *columns) {
    for (const Column *column = columns; column->heading; column++)
        printf("%s%s", column->heading, column[1].heading ? "," : "\r\n");

    JSON_FOREACH(row, rows)
        for (const Column *column = columns; column->heading; column++) {
            _cleanup_free_ char *text = cell(row, column);

            print_csv_cell(text);
            fputs(column[1].heading ? "," : "\r\n", stdout);
        }
}

void print_record(const json_t *object, const Column *columns) {
    size_t width = 0;

    for (const Column *column = columns; column->heading; column++)
        width = MAX(width, strlen(column->heading));

    for (const Column *column = columns; column->heading; column++) {
        _cleanup_free_ char *text = cell(object, column);

        if (!isempty(text))
            printf("%-*s  %s\n", (int)width, column->heading, text);
    }
}

void print_warnings(const json_t *reply) {
    JSON_FOREACH(warning, json_at(reply, "warnings"))
        log_warning("%s", text_or(json_string_value(warning), ""));
}

static _printf_(1, 0) void print_disarmed(const char *format, va_list arguments) {
    _cleanup_free_ char *line = NULL;

    if (vasprintf(&line, format, arguments) < 0)
        line = NULL;
    puts(text_disarm(must(line)));
}

void print_line(const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    print_disarmed(format, arguments);
    va_end(arguments);
}

int print_outcome(bool json, const json_t *reply, const char *format, ...) {
    va_list arguments;

    if (json) {
        print_json(reply);
        return 0;
    }

    va_start(arguments, format);
    print_disarmed(format, arguments);
    va_end(arguments);
    return 0;
}
