/* Backups. */
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/jobs/backup.h"

static int render_backup(Request *request, int result, const void *path) {
    return request_reply_file(request, path);
}

static int send_backup(Request *request) {
    request_watch_client(request);
    return backup_start(request->api->jobs, request_await(request, render_backup));
}

const Route backup_routes[] = {
    {"GET", "/v1/backup", MAY_ADMINISTER, send_backup},
    {0},
};
