/* The stored fields of each kind of record, so that one piece of code can make, copy, store and free them all. */
#pragma once

#include "coordinator/fleet/model.h"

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
    const char *name; /* NULL ends the list */
    AttributeType type;
    size_t offset;
    const char *const *names;
} Attribute;

typedef struct RecordType {
    const char *name;
    size_t size;
    size_t key_count; /* how many of the first attributes tell one from another */
    const Attribute *attributes;
} RecordType;

extern const RecordType record_types[RECORD_KIND_COUNT];

static inline bool attribute_is_number(const Attribute *attribute) {
    return attribute->type >= ATTRIBUTE_NUMBER;
}

uint64_t attribute_number(const Attribute *attribute, const void *record);
const char *attribute_text(const Attribute *attribute, const void *record);

/* `text` is NULL for a number. False if the attribute can have no such value. */
bool attribute_set(const Attribute *attribute, void *record, const char *text, uint64_t number);

/* Zeroed, with "" in every string. */
void *record_new(RecordKind kind);

/* These two go by the stored fields alone. */
void *record_copy(RecordKind kind, const void *record);
bool record_equal(RecordKind kind, const void *a, const void *b);

void record_free(RecordKind kind, void *record);
