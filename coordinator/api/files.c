/* Files into and out of a sandbox. They stream through the coordinator, which never looks at them. */
#include "coordinator/api/arguments.h"
#include "coordinator/api/routes.h"
#include "coordinator/api/task-replies.h"
#include "lib/base/text.h"

static int describe_copy(Request *request, bool is_write, TaskSpec *spec) {
    int is_tar = request_query_choice(request, "format", QUERY("file", "tar"));

    if (is_tar < 0)
        return is_tar;

    if (is_write)
        spec->kind = is_tar ? TASK_SPEC__KIND__WRITE_TREE : TASK_SPEC__KIND__WRITE_FILE;
    else
        spec->kind = is_tar ? TASK_SPEC__KIND__READ_TREE : TASK_SPEC__KIND__READ_FILE;
    spec->target = (char *)request_query_text(request, "path");
    spec->name = (char *)request_query_text(request, "name");
    spec->user = (char *)request_query_text(request, "user");

    if (isempty(spec->target) || task_spec__get_packed_size(spec) > 2 * PATH_MAX)
        return error_set(&request->error, -EINVAL, "\"path\" must be a path in the sandbox, of up to %d bytes",
                         PATH_MAX);
    return 0;
}

static int download(Request *request) {
    TaskSpec spec = TASK_SPEC__INIT;
    int r;

    r = describe_copy(request, false, &spec);
    if (r < 0)
        return r;

    return reply_with_output(request, &spec, "application/octet-stream");
}

static int upload(Request *request) {
    TaskSpec spec = TASK_SPEC__INIT;
    int r;

    r = describe_copy(request, true, &spec);
    if (r < 0)
        return r;

    return reply_to_upload(request, &spec);
}

const Route file_routes[] = {
    {"GET", "/v1/sandboxes/*/files", MAY_RUN, download, QUERY("path", "format", "user")},
    {"PUT", "/v1/sandboxes/*/files", MAY_RUN, upload, QUERY("path", "format", "user", "name"), .streams_body = true},
    {0},
};
