/* document_read(), over libyaml. It is a file apart, so that a program that reads only JSON does not link that. */
#include "lib/base/document.h"

#include <yaml.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

typedef struct Reader {
    const char *path;
    yaml_parser_t parser;
    yaml_event_t event;
    json_t *lines;
    const char *key; /* the top-level one that is being read */
    Error *error;
} Reader;

static void reader_done(Reader *reader) {
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
    json_decref(reader->lines);
}

static int refuse(Reader *reader, const char *problem) {
    return error_set(reader->error, -EINVAL, "%s:%zu: %s", reader->path, reader->event.start_mark.line + 1, problem);
}

static const char *hint_for(const yaml_parser_t *parser) {
    if (parser->context && strstr(parser->context, "an alias"))
        return " (quote a value that starts with *)";
    if (strstr(parser->problem, "cannot start any token") || strstr(parser->problem, "tab"))
        return " (indent with spaces, and quote a value that starts with punctuation)";
    return "";
}

static int advance(Reader *reader) {
    yaml_parser_t *parser = &reader->parser;
    size_t line;

    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(parser, &reader->event))
        return 0;

    if (parser->error == YAML_READER_ERROR)
        return error_set(reader->error, -EINVAL, "%s: %s at byte %zu; save the file as UTF-8", reader->path,
                         parser->problem, parser->problem_offset);

    /* An unclosed quote is noticed at the end of the file, and is mended where it opens. */
    line = parser->problem_mark.line;
    if (parser->error == YAML_SCANNER_ERROR && parser->context && !strstr(parser->problem, "tab"))
        line = parser->context_mark.line;
    return error_set(reader->error, -EINVAL, "%s:%zu: %s%s", reader->path, line + 1, parser->problem, hint_for(parser));
}

static int read_value(Reader *reader, unsigned depth, json_t **ret);

static int read_scalar(Reader *reader, json_t **ret) {
    const char *text = (const char *)reader->event.data.scalar.value;
    bool plain = reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;

    if (strlen(text) != reader->event.data.scalar.length)
        return refuse(reader, "a value holds a NUL character");

    *ret = plain && (isempty(text) || streq(text, "~") || streq(text, "null")) ? json_null() : must(json_string(text));
    return 0;
}

static int read_sequence(Reader *reader, unsigned depth, json_t **ret) {
    _cleanup_json_ json_t *array = json_array();
    int r;

    while ((r = advance(reader)) >= 0 && reader->event.type != YAML_SEQUENCE_END_EVENT) {
        json_t *item = NULL;

        if (depth == 1 && reader->key) {
            _cleanup_free_ char *place = xasprintf("%s %zu", reader->key, json_array_size(array));

            json_object_set_new(reader->lines, place, json_count(reader->event.start_mark.line + 1));
        }

        r = read_value(reader, depth + 1, &item);
        if (r < 0)
            return r;
        json_array_append_new(array, item);
    }
    if (r < 0)
        return r;

    *ret = TAKE_PTR(array);
    return 0;
}

static int read_pair(Reader *reader, unsigned depth, json_t *object) {
    size_t line = reader->event.start_mark.line + 1;
    _cleanup_free_ char *key = NULL;
    json_t *value = NULL;
    int r;

    if (reader->event.type != YAML_SCALAR_EVENT)
        return refuse(reader, "a key must be plain text");

    key = xstrdup((const char *)reader->event.data.scalar.value);
    if (json_object_get(object, key))
        return error_set(reader->error, -EINVAL, "%s:%zu: \"%s\" is set twice", reader->path, line, key);
    if (depth == 0) {
        json_object_set_new(reader->lines, key, json_count(line));
        reader->key = key;
    }

    r = advance(reader);
    if (r < 0)
        return r;

    r = read_value(reader, depth + 1, &value);
    if (depth == 0)
        reader->key = NULL;
    if (r < 0)
        return r;

    json_object_set_new(object, key, value);
    return 0;
}

static int read_mapping(Reader *reader, unsigned depth, json_t **ret) {
    _cleanup_json_ json_t *object = json_object();
    int r;

    while ((r = advance(reader)) >= 0 && reader->event.type != YAML_MAPPING_END_EVENT) {
        r = read_pair(reader, depth, object);
        if (r < 0)
            return r;
    }
    if (r < 0)
        return r;

    *ret = TAKE_PTR(object);
    return 0;
}

/* Reads the value that starts at the current event. */
static int read_value(Reader *reader, unsigned depth, json_t **ret) {
    if (depth > DOCUMENT_DEPTH_MAX)
        return error_set(reader->error, -EINVAL, "%s:%zu: this is nested deeper than the limit of %d levels",
                         reader->path, reader->event.start_mark.line + 1, DOCUMENT_DEPTH_MAX);

    switch (reader->event.type) {
    case YAML_SCALAR_EVENT:
        return read_scalar(reader, ret);
    case YAML_SEQUENCE_START_EVENT:
        return read_sequence(reader, depth, ret);
    case YAML_MAPPING_START_EVENT:
        return read_mapping(reader, depth, ret);
    default:
        return refuse(reader, "aliases are not supported; write the value out, or quote it if it starts with *");
    }
}

static int read_stream(Reader *reader, json_t **ret) {
    _cleanup_json_ json_t *root = NULL;
    int r;

    while ((r = advance(reader)) >= 0 && reader->event.type != YAML_STREAM_END_EVENT) {
        yaml_event_type_t type = reader->event.type;
        _cleanup_json_ json_t *value = NULL;

        if (type == YAML_STREAM_START_EVENT || type == YAML_DOCUMENT_START_EVENT || type == YAML_DOCUMENT_END_EVENT)
            continue;

        r = read_value(reader, 0, &value);
        if (r < 0)
            return r;
        if (json_is_null(value))
            continue;
        if (root)
            return refuse(reader, "the file holds more than one document");
        root = TAKE_PTR(value);
    }
    if (r < 0)
        return r;

    *ret = root ? TAKE_PTR(root) : json_object();
    return 0;
}

int document_read(const char *path, Document *ret, Error *error) {
    _cleanup_(reader_done) Reader reader = {.path = path, .lines = json_object(), .error = error};
    _cleanup_buffer_ Buffer text = {0};
    json_t *root;
    int r;

    r = file_read(path, DOCUMENT_SIZE_MAX, &text, error);
    if (r < 0)
        return -EINVAL;

    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (unsigned char *)text.data, text.size);
    r = read_stream(&reader, &root);
    if (r < 0)
        return r;

    *ret = (Document){.name = path, .root = root, .lines = TAKE_PTR(reader.lines)};
    return 0;
}
