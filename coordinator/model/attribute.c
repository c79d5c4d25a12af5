#include "coordinator/model/attribute.h"

#include "lib/base/digest.h"
#include "lib/base/shared-text.h"
#include "lib/base/text.h"

static void **find_part(const Attribute *attribute, const void *record) {
    return (void **)((char *)record + attribute->part_pointer_offset);
}

uint64_t attribute_number(const Attribute *attribute, const void *record) {
    const char *base = attribute->part_size > 0 ? *find_part(attribute, record) : record;
    const void *member;

    if (!base)
        return 0;

    member = base + attribute->offset;
    if (attribute->type == ATTRIBUTE_FLAG)
        return *(const bool *)member;
    return attribute->type == ATTRIBUTE_NUMBER ? *(const uint64_t *)member : *(const uint32_t *)member;
}

const char *attribute_text(const Attribute *attribute, const void *record) {
    const void *member = (const char *)record + attribute->offset;

    if (attribute->type == ATTRIBUTE_ENUM)
        return attribute->names[*(const int *)member];
    return attribute->type == ATTRIBUTE_ID ? member : *(const char *const *)member;
}

static bool set_number(const Attribute *attribute, void *record, uint64_t number) {
    char *base = record;
    void *member;

    if (attribute->part_size > 0) {
        void **part = find_part(attribute, record);

        if (!*part && number == 0)
            return true;
        if (!*part)
            *part = xcalloc(1, attribute->part_size);
        base = *part;
    }

    member = base + attribute->offset;
    if (attribute->type == ATTRIBUTE_NUMBER)
        *(uint64_t *)member = number;
    else if (attribute->type == ATTRIBUTE_SMALL_NUMBER)
        *(uint32_t *)member = (uint32_t)number;
    else
        *(bool *)member = number != 0;
    return attribute_number(attribute, record) == number;
}

static bool set_text(const Attribute *attribute, void *record, const char *text) {
    void *member = (char *)record + attribute->offset;

    switch (attribute->type) {
    case ATTRIBUTE_ENUM:
        *(int *)member = name_lookup(attribute->names, text);
        return *(int *)member >= 0;
    case ATTRIBUTE_ID:
        return memccpy(member, text, '\0', sizeof(Id));
    case ATTRIBUTE_SHARED_TEXT:
        shared_text_replace(member, text);
        return true;
    default:
        string_replace(member, text);
        return true;
    }
}

bool attribute_set(const Attribute *attribute, void *record, const char *text, uint64_t number) {
    if (attribute_is_number(attribute))
        return !text && set_number(attribute, record, number);
    return text && set_text(attribute, record, text);
}

void *record_type_new(const RecordType *type) {
    char *record = xcalloc(1, type->size);

    for (const Attribute *attribute = type->attributes; attribute->name; attribute++)
        if (attribute->type == ATTRIBUTE_TEXT)
            *(char **)(record + attribute->offset) = xstrdup("");
        else if (attribute->type == ATTRIBUTE_SHARED_TEXT)
            *(const char **)(record + attribute->offset) = "";
    return record;
}

void record_type_free(const RecordType *type, void *record) {
    if (!record)
        return;

    if (type->free_unstored)
        type->free_unstored(record);

    for (const Attribute *attribute = type->attributes; attribute->name; attribute++)
        if (attribute->part_size > 0)
            free(TAKE_PTR(*find_part(attribute, record)));
        else if (attribute->type == ATTRIBUTE_TEXT)
            free((char *)attribute_text(attribute, record));
        else if (attribute->type == ATTRIBUTE_SHARED_TEXT)
            shared_text_release(attribute_text(attribute, record));
    free(record);
}
