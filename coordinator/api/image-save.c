#include "coordinator/api/image-save.h"

#include <fcntl.h>

#include "coordinator/access/load.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/reply.h"
#include "coordinator/fleet/images.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/jobs/images.h"
#include "coordinator/link/own-edge.h"
#include "coordinator/model/paths.h"
#include "lib/base/file.h"
#include "lib/base/host.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"

typedef struct Saving {
    Request *request;
    Task *task;
    char *name, *origin, *path;
    int fd;
    uint64_t size, size_max;
    int result; /* once it is negative, the task is ended at its next idle call */
    PendingCall import;
    Slice upload;
} Saving;

static void saving_free(Saving *saving) {
    if (!saving)
        return;

    load_give_back(&saving->upload);
    closep(&saving->fd);
    scratch_removep(&saving->path);
    free(saving->origin);
    free(saving->name);
    free(saving);
}
DEFINE_CLEANUP(Saving *, saving_free)

static void on_imported(int result, const void *image, void *userdata) {
    Saving *saving = userdata;

    call_finish(&saving->request->call, result, image);
    saving_free(saving);
}

static bool has_room(void *userdata) {
    return ((const Saving *)userdata)->result == 0;
}

static void on_output(bool is_stderr, const void *data, size_t size, void *userdata) {
    Saving *saving = userdata;
    Error *error = &saving->request->error;

    if (is_stderr)
        return;

    saving->size += size;
    if (saving->size > saving->size_max)
        saving->result = error_set(error, -EFBIG, "its files take more than the %s that there is room for",
                                   FORMAT_SIZE(saving->size_max));
    else if (filesystem_room(".") == 0 || write_all(saving->fd, data, size) < 0)
        saving->result = error_set(error, -EBUSY, "the fleet has no room for the image; tell its operator");
}

static void on_idle(void *userdata) {
    Saving *saving = userdata;

    if (saving->result == 0 && saving->request->call.is_abandoned)
        saving->result = error_set(&saving->request->error, -ECANCELED, "the client closed its connection");
    if (saving->result == 0)
        return;

    task_cancel(saving->task);
    on_imported(saving->result, NULL, saving);
}

static void on_end(int result, const char *error, void *userdata) {
    Saving *saving = userdata;
    Request *request = saving->request;
    int r = saving->result;

    if (r == 0 && result != 0)
        r = error_set(&request->error, -EBUSY, "the sandbox did not send all of its files: %s",
                      isempty(error) ? "the copy was killed" : error);
    if (r == 0)
        r = image_import(request->api->jobs, saving->name, saving->origin, saving->path, &saving->import);
    if (r < 0)
        on_imported(r, NULL, saving);
}

/* A tenant's files are for that tenant, so an operator's image of them is too. */
static int prepare(Saving *saving, const Sandbox *sandbox, const char *name) {
    Request *request = saving->request;
    int r;

    saving->name = full_name_make(strchr(name, '@') ? NULL : tenant_name(sandbox_tenant(sandbox)), name);
    saving->origin = xasprintf("sandbox %s", full_name_last_part(sandbox->name));
    saving->import =
        (PendingCall){.caller = &request->caller, .error = &request->error, .finish = on_imported, .userdata = saving};

    r = image_check_import(request->api->jobs, &request->caller, saving->name, 0, &saving->size_max, &request->error);
    if (r < 0)
        return r;

    r = load_take(request->api->fleet, &request->caller, LOAD_UPLOADS, 1, &saving->upload, &request->error);
    if (r < 0)
        return r;

    saving->path = xasprintf(UPLOADS_FOLDER "/saved" PARTIAL_MARK "%s", id_random().hex);
    saving->fd = open(saving->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (saving->fd < 0)
        return error_set(&request->error, -EIO, "cannot make a file for the image: %s", strerror(errno));
    return 0;
}

int image_save(Request *request) {
    static const Field fields[] = {{"name", FIELD_TEXT, .required = true, .max = FULL_NAME_LENGTH_MAX}, {0}};
    _cleanup_(saving_freep) Saving *saving = xmemdup(&(Saving){.request = request, .fd = -1}, sizeof(Saving));
    const TaskClient client = {
        .on_end = on_end, .userdata = saving, .has_room = has_room, .on_output = on_output, .on_idle = on_idle};
    TaskSpec spec = TASK_SPEC__INIT;
    TaskStart start = {.id = id_random(), .spec = &spec};
    _cleanup_message_ Permit *permit = NULL;
    Sandbox *sandbox;
    const char *name;
    int r;

    r = request_read_body(request, fields, &name);
    if (r < 0)
        return r;

    r = sandbox_find(request->api->fleet, &request->caller, request->parameter, &sandbox, &request->error);
    if (r < 0)
        return r;

    r = prepare(saving, sandbox, name);
    if (r < 0)
        return r;

    spec.kind = TASK_SPEC__KIND__READ_ROOT;
    r = own_edge_permit(request->api->own_edge, &request->caller, sandbox, &start, &permit, &request->error);
    if (r < 0)
        return r;

    r = task_start(&request->api->own_edge->tasks, &start, &client, &saving->task, &request->error);
    if (r < 0)
        return r;

    task_end_input(TAKE_PTR(saving)->task);
    request_watch_client(request);
    request_await(request, image_render_imported);
    return 0;
}
