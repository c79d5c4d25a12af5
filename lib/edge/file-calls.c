#include "lib/edge/file-calls.h"

#include <limits.h>

#include "lib/base/text.h"
#include "proto/guest-channel.h"

#define JSON_TYPE "application/json"

/* Each route has said which of these parameters it knows. */
static int read_call(TaskCall *call, TaskSpec__Kind kind, ReplyForm form, const char *content_type) {
    const char *depth_text = http_query(call->http, "depth");
    TaskSpec spec = TASK_SPEC__INIT;
    bool is_recursive = false;
    uint64_t depth = 1;
    int r;

    r = http_query_flag(call->http, "recursive", &is_recursive, call->error);
    if (r < 0)
        return r;

    if (depth_text && (parse_uint(depth_text, &depth) < 0 || depth < 1 || depth > FOLDER_DEPTH_MAX))
        return error_set(call->error, -EINVAL, "\"depth\" must be a number from 1 to %d", FOLDER_DEPTH_MAX);

    spec.kind = kind;
    spec.target = (char *)text_or(http_query(call->http, "path"), "");
    spec.name = (char *)text_or(http_query(call->http, kind == TASK_SPEC__KIND__MOVE ? "to" : "name"), "");
    spec.user = (char *)text_or(http_query(call->http, "user"), "");
    spec.number = kind == TASK_SPEC__KIND__LIST_FOLDER ? (uint32_t)depth : 0;
    spec.is_recursive = is_recursive;
    if (isempty(spec.target) || task_spec__get_packed_size(&spec) > 2 * PATH_MAX)
        return error_set(call->error, -EINVAL, "\"path\" must be a path in the sandbox, of up to %d bytes", PATH_MAX);
    if (kind == TASK_SPEC__KIND__MOVE && isempty(spec.name))
        return error_set(call->error, -EINVAL, "\"to\" must be a path in the sandbox");

    call->content_type = content_type;
    return task_call_ask_for(call, &spec, form);
}

static int read_copy(TaskCall *call, TaskSpec__Kind of_file, TaskSpec__Kind of_tree, ReplyForm form) {
    int is_tar = http_query_choice(call->http, "format", NAMES("file", "tar"), call->error);

    if (is_tar < 0)
        return is_tar;
    return read_call(call, is_tar ? of_tree : of_file, form, "application/octet-stream");
}

int file_call_download(TaskCall *call) {
    return read_copy(call, TASK_SPEC__KIND__READ_FILE, TASK_SPEC__KIND__READ_TREE, REPLY_OUTPUT);
}

int file_call_upload(TaskCall *call) {
    return read_copy(call, TASK_SPEC__KIND__WRITE_FILE, TASK_SPEC__KIND__WRITE_TREE, REPLY_UPLOAD);
}

int file_call_stat(TaskCall *call) {
    return read_call(call, TASK_SPEC__KIND__STAT, REPLY_OUTPUT, JSON_TYPE);
}

int file_call_list(TaskCall *call) {
    return read_call(call, TASK_SPEC__KIND__LIST_FOLDER, REPLY_OUTPUT, JSON_TYPE);
}

int file_call_make_folder(TaskCall *call) {
    return read_call(call, TASK_SPEC__KIND__MAKE_FOLDER, REPLY_OUTPUT, JSON_TYPE);
}

int file_call_move(TaskCall *call) {
    return read_call(call, TASK_SPEC__KIND__MOVE, REPLY_OUTPUT, JSON_TYPE);
}

int file_call_remove(TaskCall *call) {
    return read_call(call, TASK_SPEC__KIND__REMOVE, REPLY_OUTPUT, JSON_TYPE);
}

int file_call_watch(TaskCall *call) {
    return read_call(call, TASK_SPEC__KIND__WATCH, REPLY_EVENTS, NULL);
}
