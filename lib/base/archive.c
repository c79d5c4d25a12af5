#include "lib/base/archive.h"

#include <fcntl.h>
#include <locale.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

#define CHUNK_SIZE (64 * KIB)

static int cannot_write(Archive *archive, const char *name, Error *error) {
    return error_set(error, -EIO, "cannot write %s: %s", name, text_or(archive_error_string(archive), "unknown error"));
}

Archive *archive_new_reader(ArchiveKind kind) {
    Archive *archive = must(archive_read_new());

    if (kind != ARCHIVE_PLAIN_TAR) {
        archive_read_support_filter_gzip(archive);
        archive_read_support_filter_bzip2(archive);
        archive_read_support_filter_xz(archive);
        archive_read_support_filter_zstd(archive);
    }
    if (kind == ARCHIVE_ANY) {
        archive_read_support_format_ar(archive);
        archive_read_support_format_zip(archive);
    }
    if (kind == ARCHIVE_SINGLE_FILE)
        archive_read_support_format_raw(archive);
    else
        archive_read_support_format_tar(archive);

    return archive;
}

int archive_open(const char *path, ArchiveKind kind, Archive **ret, Error *error) {
    _cleanup_(archive_freep) Archive *archive = archive_new_reader(kind);

    if (access(path, R_OK) < 0)
        return error_set(error, -errno, "cannot open %s: %m", path);
    if (archive_read_open_filename(archive, path, CHUNK_SIZE) != ARCHIVE_OK)
        return error_set(error, -EBADMSG, "cannot read %s as an archive: %s", path,
                         text_or(archive_error_string(archive), "unknown format"));

    *ret = TAKE_PTR(archive);
    return 0;
}

static la_ssize_t read_from_outer(Archive *inner, void *outer, const void **ret_data) {
    size_t size = 0;
    la_int64_t offset;
    int r;

    while ((r = archive_read_data_block(outer, ret_data, &size, &offset)) == ARCHIVE_OK && size == 0)
        continue;
    if (r == ARCHIVE_OK)
        return (la_ssize_t)size;
    return r == ARCHIVE_EOF ? 0 : ARCHIVE_FATAL;
}

int archive_open_entry(Archive *outer, Archive **ret, Error *error) {
    _cleanup_(archive_freep) Archive *archive = must(archive_read_new());

    archive_read_support_format_zip_streamable(archive);
    if (archive_read_open(archive, outer, NULL, read_from_outer, NULL) != ARCHIVE_OK)
        return archive_damaged(archive, error);

    *ret = TAKE_PTR(archive);
    return 0;
}

int archive_read_entry(Archive *archive, size_t limit, Buffer *ret, Error *error) {
    _cleanup_buffer_ Buffer contents = BUFFER(limit);
    char chunk[CHUNK_SIZE];
    la_ssize_t n;

    while ((n = archive_read_data(archive, chunk, sizeof(chunk))) > 0)
        if (buffer_append(&contents, chunk, (size_t)n) < 0)
            return error_set(error, -EFBIG, "it is larger than the limit of %s", FORMAT_SIZE(limit));
    if (n < 0)
        return archive_damaged(archive, error);

    buffer_text(&contents);
    *ret = TAKE_STRUCT(contents);
    return 0;
}

typedef struct Room {
    uint64_t limit, used;
} Room;

static int check_room(const Room *room, la_int64_t size, Error *error) {
    if ((uint64_t)MAX(size, 0) > room->limit - room->used)
        return error_set(error, -EFBIG, "it unpacks to more than the limit of %s", FORMAT_SIZE(room->limit));
    return 0;
}

static int copy_entry(Archive *from, Archive *to, const char *name, Room *room, Error *error) {
    char chunk[CHUNK_SIZE];
    la_ssize_t n;

    while ((n = archive_read_data(from, chunk, sizeof(chunk))) > 0) {
        int r = check_room(room, n, error);

        if (r < 0)
            return r;
        room->used += (uint64_t)n;

        if (archive_write_data(to, chunk, (size_t)n) != n)
            return cannot_write(to, name, error);
    }
    if (n < 0)
        return archive_damaged(from, error);

    return archive_write_finish_entry(to) < ARCHIVE_WARN ? cannot_write(to, name, error) : 0;
}

static int unpack_entry(Archive *archive, ArchiveEntry *entry, Archive *disk, const char *folder, Room *room,
                        Error *error) {
    _cleanup_free_ char *path = path_join(folder, archive_entry_pathname(entry));
    mode_t type = archive_entry_filetype(entry);
    int r;

    r = check_room(room, archive_entry_size(entry), error);
    if (r < 0)
        return r;

    if (archive_entry_hardlink(entry)) {
        _cleanup_free_ char *original = path_join(folder, archive_entry_hardlink(entry));

        archive_entry_copy_hardlink(entry, original);
    } else if (type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK)
        return error_set(error, -EBADMSG, "%s is not a file, a folder or a link", archive_entry_pathname(entry));

    archive_entry_copy_pathname(entry, path);
    if (archive_write_header(disk, entry) < ARCHIVE_WARN)
        return cannot_write(disk, path, error);
    return copy_entry(archive, disk, path, room, error);
}

int archive_unpack(const char *path, const char *folder, uint64_t limit, Error *error) {
    _cleanup_(archive_freep) Archive *archive = NULL, *disk = must(archive_write_disk_new());
    _cleanup_free_ char *root = NULL;
    Room room = {.limit = limit};
    ArchiveEntry *entry;
    int r;

    r = archive_open(path, ARCHIVE_ANY, &archive, error);
    if (r < 0)
        return r;

    r = folder_make(folder, 0755, error);
    if (r < 0)
        return r;

    /* libarchive is told to refuse every link and ".." in a path, so the folder's own must have none. */
    root = realpath(folder, NULL);
    if (!root)
        return error_set(error, -errno, "cannot open %s: %m", folder);
    archive_write_disk_set_options(disk, ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_SECURE_SYMLINKS |
                                             ARCHIVE_EXTRACT_SECURE_NODOTDOT);

    while ((r = archive_next(archive, &entry, error)) > 0) {
        r = unpack_entry(archive, entry, disk, root, &room, error);
        if (r < 0)
            break;
    }
    if (r < 0)
        return error_prefix(error, r, "cannot unpack %s", path);
    return 0;
}

int archive_decompress(const char *path, const char *target, uint64_t limit, Error *error) {
    _cleanup_(archive_freep) Archive *archive = NULL, *disk = must(archive_write_disk_new());
    ArchiveEntry *entry;
    int r;

    r = archive_open(path, ARCHIVE_SINGLE_FILE, &archive, error);
    if (r < 0)
        return r;

    r = archive_next(archive, &entry, error);
    if (r < 0)
        return r;
    if (r == 0)
        return archive_damaged(archive, error);

    archive_entry_copy_pathname(entry, target);
    if (archive_write_header(disk, entry) < ARCHIVE_WARN)
        return cannot_write(disk, target, error);

    r = copy_entry(archive, disk, target, &(Room){.limit = limit}, error);
    if (r < 0)
        return error_prefix(error, r, "cannot decompress %s", path);
    return 0;
}

int archive_add(Archive *archive, const char *name, mode_t mode, const void *data, size_t size, Error *error) {
    return archive_add_dated(archive, name, mode, 0, data, size, error);
}

int archive_add_dated(Archive *archive, const char *name, mode_t mode, time_t time, const void *data, size_t size,
                      Error *error) {
    _cleanup_(archive_entry_freep) ArchiveEntry *entry = must(archive_entry_new());

    archive_entry_copy_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | mode);
    archive_entry_set_mtime(entry, time, 0);
    archive_entry_set_nlink(entry, 1);
    archive_entry_set_size(entry, (la_int64_t)size);

    if (archive_write_header(archive, entry) != ARCHIVE_OK ||
        archive_write_data(archive, data, size) != (la_ssize_t)size)
        return cannot_write(archive, name, error);
    return 0;
}
