#include "lib/base/schema.h"

#include <ctype.h>

#include "lib/base/text.h"

typedef struct Slot {
    const Document *document;
    const Field *field;
    const json_t *value;
    void *target;
    Error *error;
} Slot;

#define refuse(slot, ...) document_error((slot)->document, (slot)->field->key, (slot)->error, __VA_ARGS__)

bool name_is_valid(const char *name) {
    for (const char *p = name; *p; p++)
        if (!isalnum((unsigned char)*p) && !strchr("-_.", *p))
            return false;
    return isalnum((unsigned char)name[0]) && strlen(name) <= NAME_LENGTH_MAX;
}

/* The text of a scalar that came from a file, and so has no type of its own. */
static const char *untyped_text(const Slot *slot) {
    return slot->document->lines ? json_string_value(slot->value) : NULL;
}

static int check_text(const Slot *slot, const json_t *value, const char *expected) {
    uint64_t max = slot->field->max > 0 ? slot->field->max : SCHEMA_TEXT_MAX;

    if (!json_is_string(value))
        return refuse(slot, "must be %s", expected);
    if (json_string_length(value) > max)
        return refuse(slot, "is longer than the limit of %" PRIu64 " bytes", max);
    return 0;
}

static int read_text(const Slot *slot) {
    int r = check_text(slot, slot->value, "a string");

    if (r < 0)
        return r;
    if (json_string_length(slot->value) == 0)
        return refuse(slot, "is empty");
    if (slot->field->type == FIELD_NAME && !name_is_valid(json_string_value(slot->value)))
        return refuse(slot, "must be " NAME_RULE);

    *(const char **)slot->target = json_string_value(slot->value);
    return 0;
}

static int read_list(const Slot *slot) {
    _cleanup_json_ json_t *items = json_build(untyped_text(slot) ? "[O]" : "O", slot->value);

    if (!json_is_array(items))
        return refuse(slot, "must be a list of strings");
    if (json_array_size(items) > SCHEMA_LIST_MAX)
        return refuse(slot, "has more than the limit of %d items", SCHEMA_LIST_MAX);
    if (json_array_size(items) == 0 && slot->field->required)
        return refuse(slot, "is empty");

    JSON_FOREACH(item, items) {
        int r = check_text(slot, item, "a list of strings");

        if (r < 0)
            return r;
        vector_push(slot->target, json_string_value(item));
    }
    return 0;
}

static int read_mapping(const Slot *slot) {
    json_t *mapping = (json_t *)slot->value, *value;
    const char *key;

    if (!json_is_object(mapping))
        return refuse(slot, "must be a mapping of strings");

    json_object_foreach(mapping, key, value) {
        int r = check_text(slot, value, "a mapping of strings");

        if (r < 0)
            return r;
    }

    *(json_t **)slot->target = mapping;
    return 0;
}

static int read_object(const Slot *slot) {
    if (!json_is_object(slot->value))
        return refuse(slot, "must be a mapping of keys to values");

    *(const json_t **)slot->target = slot->value;
    return 0;
}

static int read_choice(const Slot *slot) {
    _cleanup_vector_ Vector choices = {0};
    _cleanup_free_ char *list = NULL;

    for (int i = 0; slot->field->choices[i]; i++) {
        if (strcasecmp(slot->field->choices[i], text_or(json_string_value(slot->value), "")) == 0) {
            *(int *)slot->target = i;
            return 0;
        }
        vector_push(&choices, slot->field->choices[i]);
    }

    list = strings_join(&choices, ", ");
    return refuse(slot, "must be one of: %s", list);
}

static int read_bool(const Slot *slot) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};

    if (json_is_boolean(slot->value)) {
        *(bool *)slot->target = json_is_true(slot->value);
        return 0;
    }

    for (size_t i = 0; i < ELEMENTSOF(words); i++)
        if (strcasecmp(text_or(untyped_text(slot), ""), words[i]) == 0) {
            *(bool *)slot->target = i % 2;
            return 0;
        }
    return refuse(slot, "must be true or false");
}

static bool store_in_range(const Slot *slot, uint64_t value) {
    if (value < slot->field->min || value > slot->field->max)
        return false;

    *(uint64_t *)slot->target = value;
    return true;
}

static int read_count(const Slot *slot) {
    uint64_t count = (uint64_t)json_integer_value(slot->value);

    if ((json_is_integer(slot->value) || parse_uint(untyped_text(slot), &count) == 0) && store_in_range(slot, count))
        return 0;
    return refuse(slot, "must be a whole number from %" PRIu64 " to %" PRIu64, slot->field->min, slot->field->max);
}

static int read_size(const Slot *slot) {
    uint64_t bytes;

    if (parse_size(text_or(json_string_value(slot->value), ""), &bytes) == 0 && store_in_range(slot, bytes))
        return 0;
    return refuse(slot, "must be a size with its unit, from %s to %s", FORMAT_SIZE(slot->field->min),
                  FORMAT_SIZE(slot->field->max));
}

static int read_duration(const Slot *slot) {
    usec_t duration;

    if (parse_duration(text_or(json_string_value(slot->value), ""), &duration) == 0 && store_in_range(slot, duration))
        return 0;
    return refuse(slot, "must be a time with its unit, from %s to %s", FORMAT_DURATION(slot->field->min),
                  FORMAT_DURATION(slot->field->max));
}

static int read_fractions(const Slot *slot, uint64_t per_whole) {
    double parts = json_number_value(slot->value) * (double)per_whole;

    if (json_is_number(slot->value) && parts >= 0 && parts < 0x1p62 &&
        store_in_range(slot, (uint64_t)(2 * parts + 1) / 2))
        return 0;
    return refuse(slot, "must be a number from %" PRIu64 " to %" PRIu64, slot->field->min / per_whole,
                  slot->field->max / per_whole);
}

static int read_seconds(const Slot *slot) {
    return read_fractions(slot, USEC_PER_SEC);
}

static int read_billionths(const Slot *slot) {
    return read_fractions(slot, BILLION);
}

static int (*const readers[])(const Slot *slot) = {
    [FIELD_TEXT] = read_text,       [FIELD_NAME] = read_text,     [FIELD_LIST] = read_list,
    [FIELD_MAPPING] = read_mapping, [FIELD_CHOICE] = read_choice, [FIELD_BOOL] = read_bool,
    [FIELD_COUNT] = read_count,     [FIELD_SIZE] = read_size,     [FIELD_DURATION] = read_duration,
    [FIELD_SECONDS] = read_seconds, [FIELD_OBJECT] = read_object, [FIELD_BILLIONTHS] = read_billionths,
};

static int check_key_is_known(const Document *document, const Field *fields, const char *key, Error *error) {
    _cleanup_vector_ Vector known = {0};
    _cleanup_free_ char *list = NULL;

    for (const Field *field = fields; field->key; field++) {
        if (streq(field->key, key))
            return 0;
        vector_push(&known, field->key);
    }

    list = strings_join(&known, ", ");
    return document_error(document, key, error, "is not a known key; the keys are: %s", isempty(list) ? "none" : list);
}

int schema_read(const Document *document, const Field *fields, void *target, Error *error) {
    const char *key;
    json_t *value;
    int r;

    if (!json_is_object(document->root))
        return error_set(error, -EINVAL, "%s must be a mapping of keys to values", document->name);

    json_object_foreach(document->root, key, value) {
        r = check_key_is_known(document, fields, key, error);
        if (r < 0)
            return r;
    }

    for (const Field *field = fields; field->key; field++) {
        Slot slot = {
            .document = document,
            .field = field,
            .value = json_object_get(document->root, field->key),
            .target = (char *)target + field->offset,
            .error = error,
        };

        if (slot.value && !json_is_null(slot.value))
            r = readers[field->type](&slot);
        else
            r = field->required ? refuse(&slot, "is required") : 0;
        if (r < 0)
            return r;
    }
    return 0;
}
