#include "common/json-scan.h"

#include <yajl/yajl_parse.h>

#include "common/buffer.h"
#include "common/text.h"

DEFINE_CLEANUP(yajl_handle, yajl_free)

typedef struct Scan {
    void (*on_value)(int tag, const char *text, void *userdata);
    void *userdata;

    /* In each wanted object that is open, the key being read, or NULL if that one is not wanted. */
    const JsonKey *path[JSON_SCAN_DEPTH_MAX + 1];
    size_t depth;
    size_t unwanted_depth;
    Buffer value;
} Scan;

static void scan_done(Scan *scan) {
    buffer_done(&scan->value);
}

static const JsonKey *current_key(const Scan *scan) {
    return scan->unwanted_depth == 0 ? scan->path[scan->depth] : NULL;
}

static int on_number(void *context, const char *text, size_t length) {
    Scan *scan = context;
    const JsonKey *key = current_key(scan);

    if (key && !key->members) {
        scan->value.size = 0;
        buffer_append(&scan->value, text, length);
        scan->on_value(key->tag, length > 0 ? scan->value.data : "", scan->userdata);
    }
    return 1;
}

static int on_string(void *context, const unsigned char *text, size_t length) {
    return on_number(context, (const char *)text, length);
}

static int on_object_start(void *context) {
    Scan *scan = context;
    const JsonKey *key = current_key(scan);

    if (key && key->members) {
        assert(scan->depth < JSON_SCAN_DEPTH_MAX);
        scan->path[++scan->depth] = NULL;
    } else
        scan->unwanted_depth++;
    return 1;
}

static int on_key(void *context, const unsigned char *name, size_t length) {
    Scan *scan = context;

    if (scan->unwanted_depth > 0)
        return 1;

    scan->path[scan->depth] = NULL;
    for (const JsonKey *key = scan->path[scan->depth - 1]->members; key->name; key++)
        if (strlen(key->name) == length && memcmp(key->name, name, length) == 0)
            scan->path[scan->depth] = key;
    return 1;
}

static int on_object_end(void *context) {
    Scan *scan = context;

    if (scan->unwanted_depth > 0)
        scan->unwanted_depth--;
    else if (--scan->depth > 0)
        scan->on_value(scan->path[scan->depth]->tag, NULL, scan->userdata);
    return 1;
}

static size_t line_at(const char *text, size_t offset) {
    size_t line = 1;

    for (size_t i = 0; i < offset; i++)
        line += text[i] == '\n';
    return line;
}

int json_scan(const char *text, size_t size, const JsonKey *keys,
              void (*on_value)(int tag, const char *text, void *userdata), void *userdata, Error *error) {
    static const yajl_callbacks callbacks = {
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object_start,
        .yajl_map_key = on_key,
        .yajl_end_map = on_object_end,
    };
    _cleanup_(scan_done) Scan scan = {on_value, userdata, {&(JsonKey){.members = keys}}, .value = BUFFER(size)};
    _cleanup_(yajl_freep) yajl_handle parser = must(yajl_alloc(&callbacks, NULL, &scan));

    if (yajl_parse(parser, (const unsigned char *)text, size) != yajl_status_ok)
        return error_set(error, -EBADMSG, "it is not valid JSON, at line %zu",
                         line_at(text, MIN(yajl_get_bytes_consumed(parser), size)));
    if (yajl_complete_parse(parser) != yajl_status_ok)
        return error_set(error, -EBADMSG, "its JSON is cut short");
    return 0;
}
