/* A backup is the database as one commit left it, with the files and the key that were there at that moment. */
#include "coordinator/api/api.h"
#include "coordinator/backup/backup.h"
#include "coordinator/files.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define PACKED_NAME UPLOADS_FOLDER "/backup"

typedef struct Backup {
    Request *request;
    char *folder;
    Database *snapshot;
    int result;
} Backup;

static void run_packing(void *job) {
    Backup *backup = job;
    _cleanup_free_ char *target = path_join(backup->folder, PACKED_NAME);

    if (backup->result >= 0)
        backup->result = backup_pack(backup->snapshot, backup->folder, target, &backup->request->is_abandoned,
                                     &backup->request->error);
    database_free(backup->snapshot);
}

static void finish_packing(void *job) {
    _cleanup_free_ Backup *backup = job;
    _cleanup_(scratch_removep) char *folder = backup->folder;

    backup->request->api->is_backing_up = false;
    if (backup->result < 0 || request_reply_file(backup->request, folder, PACKED_NAME) < 0)
        request_fail(backup->request, -EIO);
}

static void run_snapshot(void *job) {
    Backup *backup = job;
    Error *error = &backup->request->error;

    if (backup->result >= 0)
        backup->result = database_hold_snapshot(backup->snapshot, error);
}

static void finish_snapshot(void *job) {
    worker_submit(((Backup *)job)->request->api->backup_worker, run_packing, finish_packing, job);
}

static void gather(void *job) {
    Backup *backup = job;
    const Api *api = backup->request->api;

    if (backup->result >= 0)
        backup->result =
            backup_gather(backup->folder, streq(api->vault->path, SECRETS_KEY_PATH), &backup->request->error);
    store_submit(api->store, run_snapshot, finish_snapshot, backup);
}

static void run_opening(void *job) {
    Backup *backup = job;

    backup->result = database_open(store_location(backup->request->api->store), ACCESS_READ, &backup->snapshot,
                                   &backup->request->error);
}

static void finish_opening(void *job) {
    store_after_commit(((Backup *)job)->request->api->store, gather, job);
}

static int send_backup(Request *request) {
    Backup backup = {request};

    if (vault_check_not_stale(request->api->vault, &request->error) < 0)
        return -EBUSY;
    if (TAKE_VALUE(request->api->is_backing_up, true))
        return error_set(&request->error, -EBUSY, "another backup is being taken");

    request_audit(request, NULL);
    request_watch_client(request);
    backup.folder = xasprintf(UPLOADS_FOLDER "/backup" PARTIAL_MARK "%s", id_random().hex);
    worker_submit(request->api->backup_worker, run_opening, finish_opening, xmemdup(&backup, sizeof(backup)));
    return 0;
}

const Route backup_routes[] = {
    {"GET", "/v1/backup", FOR_ADMINS, send_backup, .audit = AUDIT_ALWAYS},
    {0},
};
