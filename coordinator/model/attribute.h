/* The stored fields of a record, so that one piece of code can make, copy, store and free every kind.
 *
 * A record's first group of fields is stored, and the rest is rebuilt at start. Strings are "" and never NULL. A `char
 * *` is on the heap, and a `const char *` is as in shared-text.h. */
#pragma once

#include "lib/base/base.h"

typedef enum AttributeType {
    ATTRIBUTE_TEXT,
    ATTRIBUTE_SHARED_TEXT,
    ATTRIBUTE_ID, /* in the record itself */
    ATTRIBUTE_ENUM,

    /* The store has these as numbers. */
    ATTRIBUTE_NUMBER,
    ATTRIBUTE_SMALL_NUMBER,
    ATTRIBUTE_FLAG,
} AttributeType;

typedef struct Attribute {
    const char *name; /* its column; NULL ends the list */
    AttributeType type;
    size_t offset;
    const char *const *names; /* of an enum's values */

    /* For a number in a part that is allocated only where it is needed. `offset` then counts from the part's start. */
    size_t part_pointer_offset, part_size;
} Attribute;

typedef struct RecordType {
    const char *table;
    size_t size;
    size_t key_count; /* how many of the first attributes tell one record from another */
    const Attribute *attributes;
    void (*free_unstored)(void *record); /* may be NULL */
    bool has_unique_column;              /* besides its key, so that its rows must be written in order */
} RecordType;

static inline bool attribute_is_number(const Attribute *attribute) {
    return attribute->type >= ATTRIBUTE_NUMBER;
}

uint64_t attribute_number(const Attribute *attribute, const void *record);

const char *attribute_text(const Attribute *attribute, const void *record);

/* `text` is NULL for a number. False if the attribute can have no such value. */
bool attribute_set(const Attribute *attribute, void *record, const char *text, uint64_t number);

/* Zeroed, with "" in every string. */
void *record_type_new(const RecordType *type);

/* Takes NULL. */
void record_type_free(const RecordType *type, void *record);
