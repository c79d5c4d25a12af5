#include "coordinator/jobs/backup.h"

#include "coordinator/backup/backup.h"
#include "coordinator/model/paths.h"
#include "coordinator/store/database.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define PACKED_NAME UPLOADS_FOLDER "/backup"

/* Its steps follow from the last function of this file to the first. */
typedef struct Backup {
    Jobs *jobs;
    PendingCall *call;
    char *folder, *path;
    Database *snapshot;
    int result;
} Backup;

static void run_packing(void *userdata) {
    Backup *backup = userdata;
    PendingCall *call = backup->call;

    if (backup->result >= 0)
        backup->result = backup_pack(backup->snapshot, backup->folder, backup->path, &call->is_abandoned, call->error);
    database_free(backup->snapshot);
}

static void finish_packing(void *userdata) {
    _cleanup_free_ Backup *backup = userdata;
    _cleanup_(scratch_removep) char *folder = backup->folder;

    backup->jobs->is_backing_up = false;
    call_finish(backup->call, backup->result < 0 ? -EIO : 0, backup->path);
    free(backup->path);
}

static void run_snapshot(void *userdata) {
    Backup *backup = userdata;

    if (backup->result >= 0)
        backup->result = database_hold_snapshot(backup->snapshot, backup->call->error);
}

static void finish_snapshot(void *userdata) {
    Backup *backup = userdata;

    worker_submit(backup->jobs->backup_worker, run_packing, finish_packing, backup);
}

static void gather(void *userdata) {
    Backup *backup = userdata;
    bool has_key = streq(backup->jobs->vault->path, SECRETS_KEY_PATH);

    if (backup->result >= 0)
        backup->result = backup_gather(backup->folder, has_key, backup->call->error);
    store_submit(backup->jobs->store, run_snapshot, finish_snapshot, backup);
}

static void run_opening(void *userdata) {
    Backup *backup = userdata;

    backup->result =
        database_open(store_location(backup->jobs->store), ACCESS_READ, &backup->snapshot, backup->call->error);
}

static void finish_opening(void *userdata) {
    Backup *backup = userdata;

    store_after_commit(backup->jobs->store, gather, backup);
}

int backup_start(Jobs *jobs, PendingCall *call) {
    Backup *backup;
    int r;

    r = caller_check(call->caller, MAY_ADMINISTER, call->error);
    if (r < 0)
        return r;

    if (vault_check_not_stale(jobs->vault, call->error) < 0)
        return -EBUSY;
    if (jobs->is_backing_up)
        return error_set(call->error, -EBUSY, "another backup is being taken");

    jobs->is_backing_up = true;
    caller_audit(jobs->fleet, call->caller, "");

    backup = new0(Backup);
    backup->jobs = jobs;
    backup->call = call;
    backup->folder = xasprintf(UPLOADS_FOLDER "/backup" PARTIAL_MARK "%s", id_random().hex);
    backup->path = path_join(backup->folder, PACKED_NAME);
    worker_submit(jobs->backup_worker, run_opening, finish_opening, backup);
    return 0;
}
