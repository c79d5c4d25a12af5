#include "coordinator/backup/backup.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "coordinator/model/paths.h"
#include "coordinator/store/copy.h"
#include "coordinator/store/database.h"
#include "coordinator/store/files.h"
#include "lib/base/archive.h"
#include "lib/base/file.h"
#include "lib/base/json.h"

#define CHUNK_SIZE MIB

int backup_gather(const char *folder, bool with_key, Error *error) {
    _cleanup_strings_ Vector paths = {0};
    int r;

    r = files_prepare_folders(folder, error);
    if (r < 0)
        return r;

    r = files_list_stored(".", &paths, error);
    if (r < 0)
        return r;

    if (with_key)
        strings_add(&paths, SECRETS_KEY_PATH);

    /* None of them is ever changed in place. */
    VECTOR_FOREACH(const char, path, &paths) {
        _cleanup_free_ char *target = path_join(folder, path);

        if (link(path, target) < 0)
            return error_set(error, -errno, "cannot link %s: %m", path);
    }
    return 0;
}

static int cannot_pack(Archive *archive, Error *error) {
    return error_set(error, -EIO, "cannot write the backup: %s",
                     archive_errno(archive) > 0 ? strerror(archive_errno(archive)) : archive_error_string(archive));
}

static int add_file(Archive *archive, const char *folder, const char *name, json_t *hashes,
                    const atomic_bool *cancelled, Error *error) {
    _cleanup_(archive_entry_freep) ArchiveEntry *entry = must(archive_entry_new());
    _cleanup_free_ char *path = path_join(folder, name), *chunk = xcalloc(1, CHUNK_SIZE);
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    Hasher hasher = hasher_start();
    struct stat status;
    ssize_t size;

    if (fd < 0 || fstat(fd, &status) < 0)
        return error_set(error, -errno, "cannot open %s: %m", name);

    archive_entry_copy_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0600);
    archive_entry_set_mtime(entry, status.st_mtime, 0);
    archive_entry_set_size(entry, status.st_size);
    if (archive_write_header(archive, entry) != ARCHIVE_OK)
        return cannot_pack(archive, error);

    while ((size = read(fd, chunk, CHUNK_SIZE)) > 0) {
        if (*cancelled)
            return error_set(error, -ECANCELED, "the backup was cancelled");

        hasher_add(&hasher, chunk, (size_t)size);
        if (archive_write_data(archive, chunk, (size_t)size) != size)
            return cannot_pack(archive, error);
    }
    if (size < 0)
        return error_set(error, -errno, "cannot read %s: %m", name);

    json_object_set_new(hashes, name, json_text(hasher_finish(&hasher).hex));
    return 0;
}

static int add_database(Database *snapshot, const char *folder, Error *error) {
    _cleanup_free_ char *path = path_join(folder, DATABASE_PATH);
    _cleanup_(database_freep) Database *copy = NULL;
    int r;

    r = database_open(path, ACCESS_CREATE, &copy, error);
    if (r < 0)
        return r;

    r = database_copy(snapshot, copy, error);
    if (r < 0)
        return r;

    r = database_check_files(copy, folder, error);
    if (r < 0)
        return r;

    return database_run(copy, "PRAGMA journal_mode = DELETE", error);
}

int backup_pack(Database *snapshot, const char *folder, const char *target, const atomic_bool *cancelled,
                Error *error) {
    _cleanup_json_ json_t *manifest =
        JSON_OBJECT({"format", json_count(BACKUP_FORMAT)}, {"version", json_text(REFIT_VERSION)},
                    {"created", json_time(now_realtime())}, {"files", json_object()});
    _cleanup_(archive_freep) Archive *archive = must(archive_write_new());
    _cleanup_strings_ Vector names = {0};
    _cleanup_free_ char *text = NULL;
    int r;

    r = add_database(snapshot, folder, error);
    if (r < 0)
        return r;

    r = folder_list_tree(folder, UPLOADS_FOLDER, &names, error);
    if (r < 0)
        return r;

    if (archive_write_set_format_pax_restricted(archive) != ARCHIVE_OK ||
        archive_write_add_filter_zstd(archive) != ARCHIVE_OK ||
        archive_write_open_filename(archive, target) != ARCHIVE_OK)
        return cannot_pack(archive, error);

    VECTOR_FOREACH(const char, name, &names) {
        r = add_file(archive, folder, name, json_at(manifest, "files"), cancelled, error);
        if (r < 0)
            return r;
    }

    text = json_format(manifest, true);
    r = archive_add_dated(archive, BACKUP_MANIFEST_PATH, 0600, time(NULL), text, strlen(text), error);
    if (r < 0)
        return r;

    return archive_write_close(archive) == ARCHIVE_OK ? 0 : cannot_pack(archive, error);
}
