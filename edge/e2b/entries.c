#include "edge/e2b/entries.h"

#include "lib/base/text.h"
#include "proto/guest-channel.h"

#define VALUES_MAX (20 * FOLDER_ENTRIES_MAX)

static json_t *copy_text(const json_t *object, const char *path) {
    return json_exact_text(json_text_at(object, path));
}

/* A link has the type of what it leads to. */
static json_t *translate_type(const json_t *entry) {
    const char *type = json_text_at(entry, json_is_string(json_at(entry, "target.type")) ? "target.type" : "type");

    if (streq(type, "file") || streq(type, "link"))
        return json_text(streq(type, "file") ? "FILE_TYPE_FILE" : "FILE_TYPE_SYMLINK");
    return json_text(streq(type, "folder") ? "FILE_TYPE_DIRECTORY" : "FILE_TYPE_UNSPECIFIED");
}

static json_t *translate_permissions(const json_t *entry) {
    const char *type = json_text_at(entry, "type");
    uint64_t mode = json_count_at(entry, "mode");
    char text[] = "-rwxrwxrwx";

    if (streq(type, "folder") || streq(type, "link"))
        text[0] = streq(type, "folder") ? 'd' : 'L';
    for (size_t i = 1; i < strlen(text); i++)
        if (!(mode & 01000 >> i))
            text[i] = '-';
    return json_text(text);
}

static json_t *translate_metadata(const json_t *entry) {
    json_t *metadata = json_object(), *value;
    const char *name;

    json_object_foreach(json_at(entry, "attributes"), name, value)
        if (startswith(name, METADATA_PREFIX) && json_is_string(value))
            json_object_set(metadata, startswith(name, METADATA_PREFIX), value);
    return metadata;
}

json_t *entry_translate(const json_t *entry) {
    json_t *translated = JSON_OBJECT(
        {"name", copy_text(entry, "name")}, {"type", translate_type(entry)}, {"path", copy_text(entry, "path")},
        {"size", json_sprintf("%" PRIu64, json_count_at(entry, "size"))},
        {"mode", json_count(json_count_at(entry, "mode") & 0777)}, {"permissions", translate_permissions(entry)},
        {"owner", copy_text(entry, "owner")}, {"group", copy_text(entry, "group")},
        {"modifiedTime", json_time(MAX(json_time_at(entry, "modified"), 1))}, {"metadata", translate_metadata(entry)});

    if (json_at(entry, "target.path"))
        json_object_set_new(translated, "symlinkTarget", copy_text(entry, "target.path"));
    return translated;
}

json_t *entry_translate_written(const json_t *entry) {
    _cleanup_json_ json_t *metadata = translate_metadata(entry);
    json_t *translated = JSON_OBJECT({"name", copy_text(entry, "name")}, {"path", copy_text(entry, "path")},
                                     {"type", json_text("file")});

    if (json_object_size(metadata) > 0)
        json_object_set(translated, "metadata", metadata);
    return translated;
}

/* Refit puts a file in place whole. E2B makes it, gives it away and fills it, and its users wait for one of those. */
static const struct {
    const char *change, *type;
} event_types[] = {
    {"create", "EVENT_TYPE_CREATE"}, {"write", "EVENT_TYPE_WRITE"},  {"remove", "EVENT_TYPE_REMOVE"},
    {"rename", "EVENT_TYPE_RENAME"}, {"chmod", "EVENT_TYPE_CHMOD"},  {"replace", "EVENT_TYPE_WRITE"},
    {"upload", "EVENT_TYPE_CREATE"}, {"upload", "EVENT_TYPE_CHMOD"}, {"upload", "EVENT_TYPE_WRITE"},
};

static json_t *translate_change(const json_t *line, const char *type, bool with_entry) {
    json_t *event = JSON_OBJECT({"name", copy_text(line, "name")}, {"type", json_text(type)});

    if (with_entry && json_is_object(json_at(line, "entry")))
        json_object_set_new(event, "entry", entry_translate(json_at(line, "entry")));
    return event;
}

json_t *changes_translate(const json_t *lines, bool with_entries) {
    json_t *events = json_array();

    JSON_FOREACH(line, lines)
        ARRAY_FOREACH(known, event_types, ELEMENTSOF(event_types))
            if (streq(known->change, json_text_at(line, "change")))
                json_array_append_new(events, translate_change(line, known->type, with_entries));
    return events;
}

static int add_line(const char *text, void *lines) {
    _cleanup_json_ json_t *line = isempty(text) ? NULL : json_loads(text, 0, NULL);
    size_t longest = MAX(json_array_size(json_at(line, "entries")), json_array_size(json_at(line, "tasks")));

    if (isempty(text))
        return 0;
    if (!line || MAX(longest, json_array_size(lines)) > FOLDER_ENTRIES_MAX)
        return -EBADMSG;
    return json_array_append(lines, line);
}

/* Parsed, a value takes far more memory than its few bytes. */
static bool has_too_many_values(const Buffer *output) {
    size_t count = 0;

    for (size_t i = 0; i < output->size; i++)
        count += output->data[i] == ',' || output->data[i] == '[' || output->data[i] == '{';
    return count > VALUES_MAX;
}

json_t *lines_take(Buffer *output, bool is_all) {
    _cleanup_json_ json_t *lines = json_array();

    if (has_too_many_values(output) || buffer_take_lines(output, add_line, lines) < 0 ||
        (is_all && add_line(buffer_text(output), lines) < 0))
        return NULL;
    return TAKE_PTR(lines);
}
