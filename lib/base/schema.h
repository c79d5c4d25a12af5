/* Fills a struct from a document, by a table of its fields. Unknown keys are errors. */
#pragma once

#include "lib/base/document.h"
#include "lib/base/vector.h"

#define SCHEMA_TEXT_MAX (4 * KIB)
#define SCHEMA_LIST_MAX 1024

typedef enum FieldType {
    FIELD_TEXT,       /* const char *; `max` bytes at most */
    FIELD_NAME,       /* const char *, passing name_is_valid() */
    FIELD_LIST,       /* Vector of const char *, each of `max` bytes at most; in a file, one value will do */
    FIELD_MAPPING,    /* json_t *, whose values are all strings */
    FIELD_OBJECT,     /* json_t *, for another table to read */
    FIELD_CHOICE,     /* int: an index into `choices` */
    FIELD_BOOL,       /* bool */
    FIELD_COUNT,      /* uint64_t from `min` to `max` */
    FIELD_SIZE,       /* uint64_t bytes from `min` to `max`, written with a unit */
    FIELD_DURATION,   /* usec_t from `min` to `max`, written with a unit */
    FIELD_SECONDS,    /* usec_t from `min` to `max`, written as a number of seconds */
    FIELD_BILLIONTHS, /* uint64_t from `min` to `max`, written as a number of wholes */
} FieldType;

typedef struct Field {
    const char *key; /* NULL ends the table */
    FieldType type;
    size_t offset;
    bool required;
    uint64_t min, max;
    const char *const *choices; /* ends with NULL */
} Field;

/* A missing or null key leaves its field as it was. Strings and mappings point into the document.
 * The caller frees lists with vector_done(), after a failure too. */
int schema_read(const Document *document, const Field *fields, void *target, Error *error);

/* Names are safe in paths, URLs and host names. */
#define NAME_LENGTH_MAX 63
#define NAME_RULE "1 to 63 letters, digits, '-', '_' or '.', starting with a letter or digit"
bool name_is_valid(const char *name);
