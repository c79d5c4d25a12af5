#include "lib/base/json-scan.h"

#include <yajl/yajl_parse.h>

#include "lib/base/buffer.h"
#include "lib/base/text.h"

DEFINE_CLEANUP(JsonScan *, json_scan_free)

struct JsonScan {
    JsonValueCallback on_value;
    void *userdata;
    JsonKey root;
    yajl_handle parser;

    /* In each wanted object that is open, the key being read, or NULL if that one is not wanted. */
    const JsonKey *path[JSON_SCAN_DEPTH_MAX + 1];
    size_t depth;
    size_t unwanted_depth;
    Buffer value;

    /* While the value of a key that is not listed is read: the end of its table, and its name. */
    const JsonKey *other;
    char other_name[128];
};

static const JsonKey *current_key(const JsonScan *scan) {
    return scan->unwanted_depth == 0 ? scan->path[scan->depth] : NULL;
}

static void tell_other(const JsonScan *scan, bool is_zero) {
    JsonOthers others = scan->other ? scan->other->others : JSON_OTHERS_NEVER;

    if (others == JSON_OTHERS_UNLESS_NULL || (others == JSON_OTHERS_UNLESS_ZERO && !is_zero))
        scan->on_value(scan->other->tag, scan->other_name, scan->userdata);
}

static int on_number(void *context, const char *text, size_t length) {
    JsonScan *scan = context;
    const JsonKey *key = current_key(scan);

    tell_other(scan, (length == 1 && text[0] == '0') || (length == 5 && memcmp(text, "false", 5) == 0));
    if (key && (!key->members || key->tells_all)) {
        scan->value.size = 0;
        buffer_append(&scan->value, text, length);
        scan->on_value(key->tag, length > 0 ? scan->value.data : "", scan->userdata);
    }
    return 1;
}

static int on_string(void *context, const unsigned char *text, size_t length) {
    return on_number(context, (const char *)text, length);
}

static int on_boolean(void *context, int value) {
    return on_number(context, value ? "true" : "false", strlen(value ? "true" : "false"));
}

static int on_null(void *context) {
    const JsonKey *key = current_key(context);

    return key && key->tells_all ? on_number(context, "null", strlen("null")) : 1;
}

static int on_object_start(void *context) {
    JsonScan *scan = context;
    const JsonKey *key = current_key(scan);

    tell_other(scan, true);
    if (key && key->members) {
        assert(scan->depth < JSON_SCAN_DEPTH_MAX);
        scan->path[++scan->depth] = NULL;
    } else
        scan->unwanted_depth++;
    return 1;
}

static int on_key(void *context, const unsigned char *name, size_t length) {
    JsonScan *scan = context;
    const JsonKey *key;

    if (scan->unwanted_depth > 0)
        return 1;

    for (key = scan->path[scan->depth - 1]->members; key->name; key++)
        if (strlen(key->name) == length && memcmp(key->name, name, length) == 0)
            break;

    scan->path[scan->depth] = key->name ? key : NULL;
    scan->other = key->others == JSON_OTHERS_NEVER ? NULL : key;
    if (scan->other)
        *(char *)mempcpy(scan->other_name, name, MIN(length, sizeof(scan->other_name) - 1)) = '\0';
    return 1;
}

static int on_object_end(void *context) {
    JsonScan *scan = context;

    if (scan->unwanted_depth > 0) {
        scan->unwanted_depth--;
        return 1;
    }

    scan->other = NULL;
    if (--scan->depth > 0)
        scan->on_value(scan->path[scan->depth]->tag, NULL, scan->userdata);
    return 1;
}

static size_t line_at(const char *text, size_t offset) {
    size_t line = 1;

    for (size_t i = 0; i < offset; i++)
        line += text[i] == '\n';
    return line;
}

JsonScan *json_scan_new(const JsonKey *keys, JsonValueCallback on_value, void *userdata) {
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object_start,
        .yajl_map_key = on_key,
        .yajl_end_map = on_object_end,
    };
    JsonScan *scan = new0(JsonScan);

    /* The value needs no ceiling of its own, because yajl has already held all of it in memory. */
    *scan = (JsonScan){
        .on_value = on_value,
        .userdata = userdata,
        .root = {.members = keys},
        .parser = must(yajl_alloc(&callbacks, NULL, scan)),
        .path = {&scan->root},
        .value = BUFFER(SSIZE_MAX),
    };
    return scan;
}

bool json_scan_feed(JsonScan *scan, const char *text, size_t size) {
    return yajl_parse(scan->parser, (const unsigned char *)text, size) == yajl_status_ok;
}

void json_scan_free(JsonScan *scan) {
    if (!scan)
        return;

    yajl_free(scan->parser);
    buffer_done(&scan->value);
    free(scan);
}

int json_scan(const char *text, size_t size, const JsonKey *keys, JsonValueCallback on_value, void *userdata,
              Error *error) {
    _cleanup_(json_scan_freep) JsonScan *scan = json_scan_new(keys, on_value, userdata);

    if (!json_scan_feed(scan, text, size))
        return error_set(error, -EBADMSG, "it is not valid JSON, at line %zu",
                         line_at(text, MIN(yajl_get_bytes_consumed(scan->parser), size)));
    if (yajl_complete_parse(scan->parser) != yajl_status_ok)
        return error_set(error, -EBADMSG, "its JSON is cut short");
    return 0;
}
