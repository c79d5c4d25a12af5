#include "coordinator/fleet/labels.h"

#include "coordinator/access/caller.h"
#include "lib/base/text.h"

int labels_change(const char *old, json_t *added, const Vector *removed, char **ret, Error *error) {
    _cleanup_json_ json_t *labels = json_loads(old, 0, NULL);
    const char *key;
    json_t *value;

    VECTOR_FOREACH(const char, name, removed)
        json_object_del(labels, name);
    json_object_update(labels, added);

    if (json_object_size(labels) > LABELS_MAX)
        return argument_error(error, "labels", "has more than the limit of %d", LABELS_MAX);
    json_object_foreach(labels, key, value) {
        if (!name_is_valid(key))
            return argument_error(error, "labels", "must have keys of " NAME_RULE);
        if (!json_is_string(value) || json_string_length(value) > LABEL_VALUE_MAX)
            return argument_error(error, "labels", "must have texts of at most %d bytes", LABEL_VALUE_MAX);
    }

    *ret = must(json_dumps(labels, JSON_COMPACT | JSON_SORT_KEYS));
    return 0;
}

int metadata_format(const json_t *given, char **ret, Error *error) {
    if (given && json_dumpb(given, NULL, 0, JSON_COMPACT) > METADATA_SIZE_MAX)
        return argument_error(error, "metadata", "comes to more than the limit of %s", FORMAT_SIZE(METADATA_SIZE_MAX));

    *ret = json_object_size(given) > 0 ? must(json_dumps(given, JSON_COMPACT | JSON_SORT_KEYS)) : xstrdup("");
    return 0;
}

bool metadata_matches(const char *metadata, json_t *wanted) {
    _cleanup_json_ json_t *own = isempty(metadata) ? NULL : json_loads(metadata, 0, NULL);
    const char *key;
    json_t *value;

    json_object_foreach(wanted, key, value)
        if (!json_equal(value, json_object_get(own, key)))
            return false;
    return true;
}
