/* Results for people and for programs. Text from elsewhere never reaches a terminal unfiltered. */
#pragma once

#include "lib/base/json.h"

typedef enum Format {
    SHOW_PLAIN,
    SHOW_BRIEF, /* cut to fit beside other columns */
    SHOW_DIGEST,
    SHOW_MIB,
    SHOW_BYTES,
    SHOW_AMOUNTS,
    SHOW_TIME,
    SHOW_SECONDS,
    SHOW_PERCENT
} Format;

typedef struct Column {
    const char *heading; /* NULL ends the table */
    const char *path;    /* for json_at() */
    Format format;
} Column;

/* As a table would show it. */
char *format_at(const json_t *object, const char *path, Format format);

void print_json(const json_t *value);
/* The result as JSON under --json, and else through `print_for_people`. */
void print_result(bool json, const json_t *result, void (*print_for_people)(const json_t *result));

/* A row for each object. A column that is empty throughout is left out. */
void print_table(const json_t *rows, const Column *columns);

/* RFC 4180. No cell can run as a spreadsheet's formula. */
void print_csv(const json_t *rows, const Column *columns);

/* A line for each column of one object. */
void print_record(const json_t *object, const Column *columns);

/* A reply's "warnings", on standard error. */
void print_warnings(const json_t *reply);

/* printf() of one line. */
void print_line(const char *format, ...) _printf_(1, 2);

/* The reply itself under --json, and else one line about it. Returns 0. */
int print_outcome(bool json, const json_t *reply, const char *format, ...) _printf_(3, 4);
