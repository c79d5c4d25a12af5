/* Files into and out of a sandbox. They stream through the coordinator, which never looks at them. */
#include "coordinator/api/task-replies.h"
#include "lib/base/text.h"

static int describe_copy(Request *request, bool is_write, TaskSpec *spec, Sandbox **ret_sandbox) {
    static const TaskSpec__Kind kinds[2][2] = {{TASK_SPEC__KIND__READ_FILE, TASK_SPEC__KIND__READ_TREE},
                                               {TASK_SPEC__KIND__WRITE_FILE, TASK_SPEC__KIND__WRITE_TREE}};
    int is_tar = request_query_choice(request, "format", QUERY("file", "tar"));

    if (is_tar < 0)
        return is_tar;

    spec->kind = kinds[is_write][is_tar];
    spec->target = (char *)(http_query(request->http, "path") ?: "");
    spec->name = (char *)(http_query(request->http, "name") ?: "");
    spec->user = (char *)(http_query(request->http, "user") ?: "");

    if (isempty(spec->target) || task_spec__get_packed_size(spec) > 2 * PATH_MAX)
        return error_set(&request->error, -EINVAL, "\"path\" must be a path in the sandbox, of up to %d bytes",
                         PATH_MAX);
    return request_find_running_sandbox(request, ret_sandbox);
}

static int download(Request *request) {
    TaskSpec spec = TASK_SPEC__INIT;
    Sandbox *sandbox;
    int r = describe_copy(request, false, &spec, &sandbox);

    if (r >= 0)
        reply_with_output(request, sandbox, &spec, "application/octet-stream");
    return r;
}

static int upload(Request *request) {
    TaskSpec spec = TASK_SPEC__INIT;
    Sandbox *sandbox;
    int r = describe_copy(request, true, &spec, &sandbox);

    if (r >= 0)
        reply_to_upload(request, sandbox, &spec);
    return r;
}

const Route file_routes[] = {
    {"GET", "/v1/sandboxes/*/files", FOR_RUNNERS, download, QUERY("path", "format", "user"), .audit = AUDIT_ALWAYS},
    {"PUT", "/v1/sandboxes/*/files", FOR_RUNNERS, upload, QUERY("path", "format", "user", "name"),
     .streams_body = true},
    {0},
};
