#include "node-agent/guest/parking.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/archive.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "node-agent/guest/headroom.h"
#include "node-agent/guest/paths.h"

#define PARKED_PATH DISK_PATH "/parked.tar"
#define PARTIAL_PATH DISK_PATH "/parked.partial"

/* A disk has an inode for every 16 KiB or less, so one that has run out has many files this small. */
#define SMALL_FILE_SIZE (16 * KIB)
#define OPEN_FOLDERS_MAX 32

/* nftw() passes its callback nothing of the caller's. */
static Vector chosen;

static bool is_empty_folder(const char *path) {
    _cleanup_strings_ Vector names = {0};

    return folder_list(path, &names, NULL) >= 0 && names.count == 0;
}

static bool can_be_parked(const char *path, const struct stat *status) {
    if ((uint64_t)status->st_size > SMALL_FILE_SIZE)
        return false;
    if (S_ISDIR(status->st_mode))
        return is_empty_folder(path);
    return status->st_nlink == 1 && (S_ISREG(status->st_mode) || S_ISLNK(status->st_mode) || S_ISFIFO(status->st_mode));
}

static int choose(const char *path, const struct stat *status, int kind, struct FTW *place) {
    if (kind != FTW_NS && place->level > 0 && can_be_parked(path, status))
        strings_add(&chosen, path);
    return chosen.count == HEADROOM_INODES;
}

static int failed(Archive *archive, const char *verb, Error *error) {
    return error_set(error, -EIO, "cannot %s the files that make room for a boot: %s", verb,
                     text_or(archive_error_string(archive), "unknown error"));
}

static int add_file(Archive *tar, const char *path, Error *error) {
    _cleanup_(archive_freep) Archive *disk = must(archive_read_disk_new());
    _cleanup_(archive_entry_freep) ArchiveEntry *entry = must(archive_entry_new());
    _cleanup_buffer_ Buffer contents = {0};

    archive_entry_copy_pathname(entry, path);
    if (archive_read_disk_entry_from_file(disk, entry, -1, NULL) < ARCHIVE_WARN)
        return failed(disk, "read", error);

    if (archive_entry_filetype(entry) == AE_IFREG) {
        int r = file_read(path, SMALL_FILE_SIZE, &contents, error);

        if (r < 0)
            return r;
    }

    if (archive_write_header(tar, entry) < ARCHIVE_WARN ||
        (contents.size > 0 && archive_write_data(tar, contents.data, contents.size) < 0))
        return failed(tar, "store", error);
    return 0;
}

static int write_tar(const Vector *paths, Error *error) {
    _cleanup_(archive_freep) Archive *tar = must(archive_write_new());

    archive_write_set_format_pax(tar);
    if (archive_write_open_filename(tar, PARTIAL_PATH) != ARCHIVE_OK)
        return failed(tar, "store", error);

    VECTOR_FOREACH(const char, path, paths) {
        int r = add_file(tar, path, error);

        if (r < 0)
            return r;
    }

    if (archive_write_close(tar) != ARCHIVE_OK)
        return failed(tar, "store", error);
    return file_commit(PARTIAL_PATH, PARKED_PATH, error);
}

int parking_move_out(Error *error) {
    _cleanup_strings_ Vector paths = {0};
    int r;

    /* The tar needs an inode of its own. Only a repair would put anything in this folder. */
    rmdir(DISK_PATH "/lost+found");

    nftw(UPPER_PATH, choose, OPEN_FOLDERS_MAX, FTW_PHYS);
    paths = TAKE_STRUCT(chosen);
    r = write_tar(&paths, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(const char, path, &paths)
        remove(path);

    /* Blocks that were freed can be used again only once that is committed. */
    sync();
    return 0;
}

static int unpack_tar(Error *error) {
    _cleanup_(archive_freep) Archive *tar = must(archive_read_new()), *disk = must(archive_write_disk_new());
    ArchiveEntry *entry;
    int r;

    archive_read_support_format_tar(tar);
    if (archive_read_open_filename(tar, PARKED_PATH, SMALL_FILE_SIZE) != ARCHIVE_OK)
        return failed(tar, "put back", error);

    archive_write_disk_set_options(disk, ARCHIVE_EXTRACT_OWNER | ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_TIME |
                                             ARCHIVE_EXTRACT_ACL | ARCHIVE_EXTRACT_XATTR);
    while ((r = archive_next(tar, &entry, error)) > 0)
        if (archive_read_extract2(tar, entry, disk) != ARCHIVE_OK)
            return failed(tar, "put back", error);

    if (r < 0)
        return r;

    if (archive_write_close(disk) != ARCHIVE_OK)
        return failed(disk, "put back", error);
    return 0;
}

int parking_move_back(Error *error) {
    int r;

    if (!path_exists(PARKED_PATH))
        return 0;

    r = unpack_tar(error);
    if (r < 0)
        return r;

    /* A tar that came back after a crash would overwrite what the sandbox has written since. */
    sync();
    if (unlink(PARKED_PATH) < 0)
        return error_set(error, -errno, "cannot remove " PARKED_PATH ": %m");
    sync();
    return 0;
}
