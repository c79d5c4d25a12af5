#include "coordinator/fleet/record.h"

#include "lib/base/text.h"
#include "proto/message.h"

uint64_t attribute_number(const Attribute *attribute, const void *record) {
    const void *member = (const char *)record + attribute->offset;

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

bool attribute_set(const Attribute *attribute, void *record, const char *text, uint64_t number) {
    void *member = (char *)record + attribute->offset;

    if (attribute_is_number(attribute) != !text)
        return false;

    if (!text) {
        if (attribute->type == ATTRIBUTE_NUMBER)
            *(uint64_t *)member = number;
        else if (attribute->type == ATTRIBUTE_SMALL_NUMBER)
            *(uint32_t *)member = (uint32_t)number;
        else
            *(bool *)member = number != 0;
        return attribute_number(attribute, record) == number;
    }

    if (attribute->type == ATTRIBUTE_ENUM)
        return (*(int *)member = name_lookup(attribute->names, text)) >= 0;
    if (attribute->type == ATTRIBUTE_ID)
        return memccpy(member, text, '\0', sizeof(Id));

    if (attribute->type == ATTRIBUTE_TEXT)
        string_replace(member, text);
    else
        shared_text_replace(member, text);
    return true;
}

void *record_new(RecordKind kind) {
    char *record = xcalloc(1, record_types[kind].size);

    for (const Attribute *attribute = record_types[kind].attributes; attribute->name; attribute++)
        if (attribute->type == ATTRIBUTE_TEXT || attribute->type == ATTRIBUTE_SHARED_TEXT)
            attribute_set(attribute, record, "", 0);
    return record;
}

void *record_copy(RecordKind kind, const void *record) {
    char *copy = xcalloc(1, record_types[kind].size);

    for (const Attribute *attribute = record_types[kind].attributes; attribute->name; attribute++)
        if (attribute_is_number(attribute))
            attribute_set(attribute, copy, NULL, attribute_number(attribute, record));
        else
            attribute_set(attribute, copy, attribute_text(attribute, record), 0);
    return copy;
}

bool record_equal(RecordKind kind, const void *a, const void *b) {
    for (const Attribute *attribute = record_types[kind].attributes; attribute->name; attribute++)
        if (attribute_is_number(attribute) ? attribute_number(attribute, a) != attribute_number(attribute, b)
                                           : !streq(attribute_text(attribute, a), attribute_text(attribute, b)))
            return false;
    return true;
}

static void free_unstored(RecordKind kind, void *record) {
    if (kind == RECORD_SECRET) {
        terms_done(&((Secret *)record)->parsed);
        map_done(&((Secret *)record)->holdings);
    } else if (kind == RECORD_PROFILE)
        message_free(((Profile *)record)->allowance);
    else if (kind == RECORD_SANDBOX) {
        shared_text_release(((Sandbox *)record)->counted_secrets);
        shared_text_release(((Sandbox *)record)->collector);
    } else if (kind == RECORD_ROLLOUT) {
        strings_done(&((Rollout *)record)->surveys);
        map_free_values(&((Rollout *)record)->groups);
    } else if (kind == RECORD_ROTATION) {
        VECTOR_FOREACH(RotationPart, part, &((Rotation *)record)->parts)
            record_free(RECORD_ROTATION_PART, part);
        vector_done(&((Rotation *)record)->parts);
    }
}

void record_free(RecordKind kind, void *record) {
    if (!record)
        return;

    free_unstored(kind, record);
    for (const Attribute *attribute = record_types[kind].attributes; attribute->name; attribute++)
        if (attribute->type == ATTRIBUTE_TEXT)
            free((char *)attribute_text(attribute, record));
        else if (attribute->type == ATTRIBUTE_SHARED_TEXT)
            shared_text_release(attribute_text(attribute, record));
    free(record);
}
