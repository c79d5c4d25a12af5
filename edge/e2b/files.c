/* The service filesystem.Filesystem, and the route /files. As in E2B, a user only owns what is made for it, and may
 * touch any file. */
#include <limits.h>
#include <signal.h>

#include "edge/e2b/entries.h"
#include "edge/e2b/guest-call.h"
#include "lib/base/multipart.h"
#include "lib/base/text.h"
#include "proto/guest-channel.h"

#define METADATA_HEADER "X-Metadata-"
#define METADATA_SIZE_MAX (3 * KIB)

/* Nothing is stored about a watcher here, so its id says whether its events have entries. */
#define ENTRIES_SUFFIX "-entries"

static int ask_about_path(GuestCall *call, TaskSpec spec, TaskSpec__Kind kind, const char *path, ReplyForm form) {
    if (MAX(strlen(path), strlen(spec.name)) > PATH_MAX)
        return error_set(&call->error, -EINVAL, "a path can have up to %d bytes", PATH_MAX);

    spec.kind = kind;
    spec.target = (char *)path;
    spec.user = call->user;
    spec.overrides_permissions = true;
    return task_call_ask_for(&call->task, &spec, form);
}

/* No path stands for the user's own folder. */
static int read_path(GuestCall *call, TaskSpec spec, TaskSpec__Kind kind) {
    const char *path = json_text_at(call->body.root, "path");

    return ask_about_path(call, spec, kind, isempty(path) ? "." : path, REPLY_WHEN_DONE);
}

static int read_stat(GuestCall *call) {
    return read_path(call, (TaskSpec)TASK_SPEC__INIT, TASK_SPEC__KIND__STAT);
}

static int read_make_folder(GuestCall *call) {
    return read_path(call, (TaskSpec)TASK_SPEC__INIT, TASK_SPEC__KIND__MAKE_FOLDER);
}

static int read_list(GuestCall *call) {
    TaskSpec spec = TASK_SPEC__INIT;

    spec.number = (uint32_t)MIN(MAX(json_count_at(call->body.root, "depth"), 1), FOLDER_DEPTH_MAX);
    return read_path(call, spec, TASK_SPEC__KIND__LIST_FOLDER);
}

static int read_move(GuestCall *call) {
    const char *source = json_text_at(call->body.root, "source");
    TaskSpec spec = TASK_SPEC__INIT;

    spec.name = (char *)json_text_at(call->body.root, "destination");
    if (isempty(source) || isempty(spec.name))
        return error_set(&call->error, -EINVAL, "a move needs a source and a destination");
    return ask_about_path(call, spec, TASK_SPEC__KIND__MOVE, source, REPLY_WHEN_DONE);
}

static int read_remove(GuestCall *call) {
    TaskSpec spec = TASK_SPEC__INIT;

    if (isempty(json_text_at(call->body.root, "path")))
        return document_error(&call->body, "path", &call->error, "must say what to remove");

    spec.is_recursive = true;
    return read_path(call, spec, TASK_SPEC__KIND__REMOVE);
}

static int read_watch(GuestCall *call) {
    bool streams = call->route->form == FORM_WATCH;
    TaskSpec spec = TASK_SPEC__INIT;

    call->wants_entries = json_is_true(json_at(call->body.root, "includeEntry"));
    spec.is_recursive = json_is_true(json_at(call->body.root, "recursive"));
    return read_path(call, spec, streams ? TASK_SPEC__KIND__WATCH : TASK_SPEC__KIND__WATCH_SESSION);
}

static int ask_about_watcher(GuestCall *call, TaskSpec__Kind kind, uint32_t signal) {
    const char *given = json_text_at(call->body.root, "watcherId");
    TaskSpec spec = TASK_SPEC__INIT;
    Id id;

    STRING_COPY(id.hex, given);
    if (!id_is_valid(id.hex))
        return error_set(&call->error, -ENOENT, "the sandbox has no watcher %.64s", given);

    call->wants_entries = endswith(given, ENTRIES_SUFFIX);
    spec.kind = kind;
    spec.target = id.hex;
    spec.number = signal;
    return task_call_ask_for(&call->task, &spec, REPLY_WHEN_DONE);
}

static int read_collect(GuestCall *call) {
    return ask_about_watcher(call, TASK_SPEC__KIND__COLLECT, 0);
}

static int read_unwatch(GuestCall *call) {
    return ask_about_watcher(call, TASK_SPEC__KIND__SIGNAL, SIGKILL);
}

static int read_download(GuestCall *call) {
    const char *path = http_query(call->http, "path");

    if (isempty(path))
        return error_set(&call->error, -EINVAL, "\"path\" must be a path in the sandbox");

    call->task.content_type = "application/octet-stream";
    return ask_about_path(call, (TaskSpec)TASK_SPEC__INIT, TASK_SPEC__KIND__READ_FILE, path, REPLY_OUTPUT);
}

static int read_metadata(GuestCall *call, Vector *attributes) {
    _cleanup_strings_ Vector headers = http_list_headers(call->http, METADATA_HEADER);
    size_t size = 0;

    VECTOR_FOREACH(char, header, &headers) {
        const char *key = text_to_lower(header) + strlen(METADATA_HEADER);

        if (isempty(key) || strchr(key, '=') || strlen(key) > METADATA_KEY_LENGTH_MAX)
            return error_set(&call->error, -EINVAL, "a key of a file's metadata must have 1 to %d bytes",
                             METADATA_KEY_LENGTH_MAX);

        vector_push(attributes, xasprintf(METADATA_PREFIX "%s=%s", key, http_header(call->http, header)));
        size += strlen(attributes->items[header_index]);
    }

    if (size > METADATA_SIZE_MAX)
        return error_set(&call->error, -EINVAL, "a file's metadata can take up to %s", FORMAT_SIZE(METADATA_SIZE_MAX));
    return 0;
}

/* The guest takes the body apart, so that nothing here has to hold any of it. */
static int read_upload(GuestCall *call) {
    const char *type = text_or(http_header(call->http, "Content-Type"), ""),
               *path = text_or(http_query(call->http, "path"), "");
    const char *encoding = text_or(http_header(call->http, "Content-Encoding"), "identity");
    _cleanup_free_ char *boundary = multipart_find_boundary(type);
    _cleanup_strings_ Vector attributes = {0};
    TaskSpec spec = TASK_SPEC__INIT;
    int r;

    r = read_metadata(call, &attributes);
    if (r < 0)
        return r;

    if (!boundary && (!startswith(type, "application/octet-stream") || isempty(path)))
        return error_set(&call->error, -EINVAL,
                         "send multipart/form-data, or application/octet-stream with a \"path\"");
    if (!streq(encoding, "identity") && !streq(encoding, "gzip"))
        return error_set(&call->error, -EINVAL, "the only Content-Encoding that is supported is gzip");

    MESSAGE_SET_LIST(&spec, attributes, &attributes);
    spec.boundary = (char *)text_or(boundary, "");
    spec.is_gzip = streq(encoding, "gzip");
    return ask_about_path(call, spec, TASK_SPEC__KIND__WRITE_FILES, path, REPLY_UPLOAD);
}

static json_t *render_entry(const GuestCall *call, const json_t *lines) {
    return JSON_OBJECT({"entry", entry_translate(json_array_get(lines, 0))});
}

static json_t *translate_all(const json_t *lines, json_t *(*translate)(const json_t *entry)) {
    json_t *entries = json_array();

    JSON_FOREACH(entry, json_at(json_array_get(lines, 0), "entries"))
        json_array_append_new(entries, translate(entry));
    return entries;
}

static json_t *render_list(const GuestCall *call, const json_t *lines) {
    return JSON_OBJECT({"entries", translate_all(lines, entry_translate)});
}

static json_t *render_written(const GuestCall *call, const json_t *lines) {
    return translate_all(lines, entry_translate_written);
}

static json_t *render_watcher(const GuestCall *call, const json_t *lines) {
    return JSON_OBJECT(
        {"watcherId", json_sprintf("%s%s", call->task.start.id.hex, call->wants_entries ? ENTRIES_SUFFIX : "")});
}

static json_t *render_events(const GuestCall *call, const json_t *lines) {
    return JSON_OBJECT({"events", changes_translate(lines, call->wants_entries)});
}

static json_t *render_stream(const GuestCall *call, const json_t *lines) {
    _cleanup_json_ json_t *events = changes_translate(lines, call->wants_entries);
    json_t *messages = json_at(json_array_get(lines, 0), "watching") ? json_build("[{s{}}]", "start") : json_array();

    JSON_FOREACH(event, events)
        json_array_append_new(messages, JSON_OBJECT({"filesystem", json_incref(event)}));
    return messages;
}

const GuestRoute file_routes[] = {
    {"POST", "/filesystem.Filesystem/Stat", FORM_CALL, read_stat, render_entry},
    {"POST", "/filesystem.Filesystem/MakeDir", FORM_CALL, read_make_folder, render_entry},
    {"POST", "/filesystem.Filesystem/Move", FORM_CALL, read_move, render_entry},
    {"POST", "/filesystem.Filesystem/ListDir", FORM_CALL, read_list, render_list},
    {"POST", "/filesystem.Filesystem/Remove", FORM_CALL, read_remove, .ignores_missing = true},
    {"POST", "/filesystem.Filesystem/WatchDir", FORM_WATCH, read_watch, render_stream},
    {"POST", "/filesystem.Filesystem/CreateWatcher", FORM_CALL, read_watch, render_watcher},
    {"POST", "/filesystem.Filesystem/GetWatcherEvents", FORM_CALL, read_collect, render_events},
    {"POST", "/filesystem.Filesystem/RemoveWatcher", FORM_CALL, read_unwatch},
    {"GET", "/files", FORM_DOWNLOAD, read_download},
    {"POST", "/files", FORM_UPLOAD, read_upload, render_written},
    {0},
};
