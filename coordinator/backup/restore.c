#include "coordinator/backup/restore.h"

#include <sys/stat.h>

#include "coordinator/backup/backup.h"
#include "coordinator/incident/recovery.h"
#include "coordinator/model/paths.h"
#include "coordinator/store/database.h"
#include "coordinator/store/driver.h"
#include "coordinator/store/files.h"
#include "coordinator/store/store.h"
#include "lib/base/archive.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define UNPACKED_SIZE_MAX (16384 * GIB)
#define MANIFEST_SIZE_MAX (16 * MIB)

static int check_file(const char *folder, const char *name, const char *hash, Error *error) {
    _cleanup_free_ char *path = path_join(folder, name);
    struct stat status;
    Digest digest;

    if (!files_is_stored_path(name) && !streq(name, DATABASE_PATH) && !streq(name, SECRETS_KEY_PATH))
        return error_set(error, -EINVAL, "it lists %.100s, which is no part of a backup", name);
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode) || digest_of_file(path, &digest, NULL) < 0 ||
        !streq(digest.hex, text_or(hash, "")))
        return error_set(error, -EINVAL, "its %s is missing or damaged", name);
    return 0;
}

static int unpack(const char *path, const char *folder, json_t **ret_manifest, Error *error) {
    _cleanup_free_ char *manifest_path = path_join(folder, BACKUP_MANIFEST_PATH);
    _cleanup_json_ json_t *manifest = NULL;
    const char *name;
    json_t *hash;
    int r;

    r = archive_unpack(path, folder, UNPACKED_SIZE_MAX, error);
    if (r < 0)
        return r == -EBADMSG || r == -ENOENT ? -EINVAL : r;

    if (!path_exists(manifest_path))
        return error_set(error, -EINVAL, "it is not a whole backup from `refit backup`");
    if (json_read_file(manifest_path, MANIFEST_SIZE_MAX, &manifest, error) < 0)
        return error_prefix(error, -EINVAL, "it is not a whole backup from `refit backup`");
    if (json_count_at(manifest, "format") != BACKUP_FORMAT)
        return error_set(error, -EPROTO, "it is from Refit %.32s; upgrade Refit", json_text_at(manifest, "version"));
    if (!json_object_get(json_at(manifest, "files"), DATABASE_PATH))
        return error_set(error, -EINVAL, "it has no database");

    json_object_foreach(json_at(manifest, "files"), name, hash) {
        r = check_file(folder, name, json_string_value(hash), error);
        if (r < 0)
            return r;
    }

    *ret_manifest = TAKE_PTR(manifest);
    return 0;
}

static int take_record(RecordKind kind, void *record, void *fleet, Error *error) {
    if (kind != RECORD_COHORT && kind != RECORD_SAMPLE)
        return fleet_index(fleet, kind, record, error);

    record_free(kind, record);
    return 0;
}

static void observe(Change change, RecordKind kind, void *record, void *store) {
    store_note(store, change, kind, record);
}

static int hold_back(const char *folder, json_t *report, Error *error) {
    _cleanup_free_ char *path = path_join(folder, DATABASE_PATH);
    _cleanup_(fleet_done) Fleet fleet = {.observer = observe};
    _cleanup_(store_freep) Store *store = NULL;
    Database *database;
    int r;

    r = database_open(path, ACCESS_WRITE, &database, error);
    if (r < 0)
        return r;

    r = store_open(database, &store, error);
    if (r < 0)
        return r;

    r = store_load(store, take_record, &fleet, error);
    if (r < 0)
        return r;

    if (!fleet.identity)
        return error_set(error, -EINVAL, "its database holds no fleet");

    fleet.userdata = store;
    recovery_begin(&fleet, json_text_at(report, "created"), json_at(report, "paused_rollouts"));
    json_object_set_new(report, "fleet", json_text(fleet.identity->fleet));
    return store_commit(store, error);
}

/* One that is in place already may be newer, and the only copy. */
static int install_key(const char *source, const char *key_path, Error *error) {
    _cleanup_(text_wipep) char *text = NULL, *present = NULL;
    int r = file_read_text(source, KIB, &text, error);

    if (r < 0)
        return r;
    if (file_read_text(key_path, KIB, &present, NULL) >= 0 && !streq(present, text))
        return error_set(error, -EEXIST, "it would replace %s with another key; move that file away", key_path);
    return file_write_text(key_path, text, 0600, error);
}

static int install(const char *folder, json_t *files, const char *key_path, Error *error) {
    _cleanup_free_ char *database = path_join(folder, DATABASE_PATH), *key = path_join(folder, SECRETS_KEY_PATH);
    const char *name;
    json_t *hash;
    int r;

    if (json_object_get(files, SECRETS_KEY_PATH)) {
        r = install_key(key, key_path, error);
        if (r < 0)
            return r;
    }

    json_object_foreach(files, name, hash) {
        _cleanup_free_ char *source = path_join(folder, name);

        if (!files_is_stored_path(name))
            continue;

        r = file_commit(source, name, error);
        if (r < 0)
            return r;
    }

    /* SQLite would apply a log that another database left behind. */
    r = path_remove(DATABASE_PATH "-wal", error);
    if (r < 0)
        return r;

    r = path_remove(DATABASE_PATH "-shm", error);
    if (r < 0)
        return r;

    return file_commit(database, DATABASE_PATH, error);
}

int backup_restore(const char *path, const char *key_path, json_t **ret, Error *error) {
    _cleanup_(scratch_removep) char *folder = xasprintf(UPLOADS_FOLDER "/restore" PARTIAL_MARK "%s", id_random().hex);
    _cleanup_json_ json_t *manifest = NULL, *report = NULL;
    json_t *files;
    int r;

    r = unpack(path, folder, &manifest, error);
    if (r < 0)
        return error_prefix(error, r, "cannot restore %s", path);

    files = json_at(manifest, "files");
    report = JSON_OBJECT({"created", json_text(json_text_at(manifest, "created"))},
                         {"has_key", json_boolean(json_object_get(files, SECRETS_KEY_PATH))},
                         {"paused_rollouts", json_array()});
    r = hold_back(folder, report, error);
    if (r < 0)
        return error_prefix(error, r, "cannot restore %s", path);

    r = install(folder, files, key_path, error);
    if (r < 0)
        return error_prefix(error, r, "cannot restore %s", path);

    *ret = TAKE_PTR(report);
    return 0;
}
