#include "lib/base/tar-tree.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "lib/base/archive.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define BLOCK_SIZE (128 * KIB)

DEFINE_CLEANUP(struct archive_entry_linkresolver *, archive_entry_linkresolver_free)

static int failed(Archive *archive, const char *verb, const char *name, Error *error) {
    int number = archive_errno(archive);

    if (number > 0 && number != EILSEQ)
        return error_set(error, -number, "cannot %s %s: %m", verb, name);
    return error_set(error, -EBADMSG, "cannot %s %s: %s", verb, name,
                     text_or(archive_error_string(archive), "it is cut short"));
}

static int unpack_data(Archive *tar, Archive *disk, const char *name, Error *error) {
    const void *data;
    la_int64_t offset;
    size_t size;
    int r;

    while ((r = archive_read_data_block(tar, &data, &size, &offset)) == ARCHIVE_OK)
        if (size > 0 && archive_write_data_block(disk, data, size, offset) < 0)
            return failed(disk, "write", name, error);
    if (r != ARCHIVE_EOF)
        return failed(tar, "read", name, error);
    return archive_write_finish_entry(disk) < ARCHIVE_WARN ? failed(disk, "write", name, error) : 0;
}

static bool may_pass(ArchiveEntry *entry) {
    mode_t type = archive_entry_filetype(entry);

    return archive_entry_hardlink(entry) || type == AE_IFREG || type == AE_IFDIR || type == AE_IFLNK;
}

static char *last_part(const char *path) {
    _cleanup_free_ char *copy = xstrdup(path);

    while (endswith(copy, "/"))
        copy[strlen(copy) - 1] = '\0';
    return xstrdup(isempty(copy) || streq(basename(copy), "..") ? "." : basename(copy));
}

/* The tar's writer counts a hole's bytes, and drops them. */
static int pack_hole(Archive *tar, la_int64_t size, const char *name, Error *error) {
    static char zeros[BLOCK_SIZE];

    for (; size > 0; size -= (la_int64_t)sizeof(zeros))
        if (archive_write_data(tar, zeros, MIN((size_t)size, sizeof(zeros))) < 0)
            return failed(tar, "send", name, error);
    return 0;
}

/* Where the file's last data ends. */
static la_int64_t end_of_data(ArchiveEntry *entry) {
    la_int64_t offset = 0, length = archive_entry_size(entry);

    for (int count = archive_entry_sparse_reset(entry); count > 0; count--)
        archive_entry_sparse_next(entry, &offset, &length);
    return offset + length;
}

static int pack_file(Archive *disk, ArchiveEntry *entry, Archive *tar, Error *error) {
    const char *name = archive_entry_pathname(entry);
    la_int64_t offset, position = 0;
    const void *data;
    size_t size;
    int r;

    if (archive_write_header(tar, entry) < ARCHIVE_WARN)
        return failed(tar, "send", name, error);
    if (archive_entry_size(entry) == 0)
        return 0;

    while ((r = archive_read_data_block(disk, &data, &size, &offset)) == ARCHIVE_OK) {
        r = pack_hole(tar, offset - position, name, error);
        if (r < 0)
            return r;
        if (archive_write_data(tar, data, size) < 0)
            return failed(tar, "send", name, error);
        position = offset + (la_int64_t)size;
    }
    if (r != ARCHIVE_EOF)
        return failed(disk, "read", name, error);

    /* The writer would make up the rest with zeros. */
    if (position < end_of_data(entry))
        return error_set(error, -EIO, "cannot read %s: it shrank during the copy", name);
    return pack_hole(tar, archive_entry_size(entry) - position, name, error);
}

/* A filesystem with no blocks may make its files up as they are read, and then gives them a size of nothing or
 * a page. */
static bool is_unsized(ArchiveEntry *entry, const char *path) {
    struct statvfs filesystem;

    return archive_entry_filetype(entry) == AE_IFREG && !archive_entry_hardlink(entry) &&
           archive_entry_size(entry) <= getpagesize() && statvfs(path, &filesystem) == 0 && filesystem.f_blocks == 0 &&
           filesystem.f_files == 0;
}

static int pack_unsized_file(const char *path, ArchiveEntry *entry, Archive *tar, Error *error) {
    _cleanup_close_ int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    _cleanup_buffer_ Buffer contents = BUFFER(TAR_TREE_UNSIZED_FILE_MAX);
    char chunk[16 * KIB];
    ssize_t n = -1;

    while (fd >= 0 && (n = read(fd, chunk, sizeof(chunk))) > 0)
        if (buffer_append(&contents, chunk, (size_t)n) < 0)
            return error_set(error, -EFBIG, "%s is over the limit of %s for a file that does not know its size", path,
                             FORMAT_SIZE(TAR_TREE_UNSIZED_FILE_MAX));
    if (n < 0)
        return error_set(error, -errno, "cannot read %s: %m", path);

    archive_entry_sparse_clear(entry);
    archive_entry_set_size(entry, (la_int64_t)contents.size);
    if (archive_write_header(tar, entry) < ARCHIVE_WARN ||
        archive_write_data(tar, buffer_text(&contents), contents.size) < 0)
        return failed(tar, "send", path, error);
    return 0;
}

typedef struct Packing {
    Archive *disk, *tar;
    struct archive_entry_linkresolver *links;
    const char *root, *name;
    const SkipListener *listener;
} Packing;

static int pack_entry(const Packing *packing, ArchiveEntry *entry, Error *error) {
    _cleanup_free_ char *path = xstrdup(archive_entry_pathname(entry));
    const char *below_root = path + (streq(packing->root, "/") ? 0 : strlen(packing->root));
    _cleanup_free_ char *renamed = xasprintf("%s%s", packing->name, below_root);

    if (!may_pass(entry) && isempty(below_root))
        return error_set(error, -EBADMSG, "%s is not a file or a folder", path);
    if (!may_pass(entry) && packing->listener) {
        packing->listener->on_skipped(renamed, packing->listener->userdata);
        return 0;
    }

    archive_entry_copy_pathname(entry, renamed);
    if (may_pass(entry))
        archive_entry_linkify(packing->links, &entry, &(ArchiveEntry *){NULL});
    else
        archive_entry_set_mode(entry, AE_IFIFO);

    if (archive_entry_hardlink(entry))
        archive_entry_sparse_clear(entry);
    if (is_unsized(entry, path))
        return pack_unsized_file(path, entry, packing->tar, error);
    return pack_file(packing->disk, entry, packing->tar, error);
}

int tar_tree_write_skipping(const char *path, int fd, const SkipListener *listener, Error *error) {
    _cleanup_(archive_freep) Archive *disk = must(archive_read_disk_new()), *tar = must(archive_write_new());
    _cleanup_(archive_entry_linkresolver_freep) struct archive_entry_linkresolver *links =
        archive_entry_linkresolver_new();
    _cleanup_free_ char *name = last_part(path), *root = realpath(path, NULL);
    const Packing packing = {
        .disk = disk, .tar = tar, .links = links, .root = root, .name = name, .listener = listener};
    ArchiveEntry *entry;
    int r;

    if (!root)
        return error_set(error, -errno, "cannot open %s: %m", path);

    archive_write_set_format_pax_restricted(tar);
    archive_write_set_bytes_per_block(tar, BLOCK_SIZE);
    archive_write_set_bytes_in_last_block(tar, 1);
    archive_entry_linkresolver_set_strategy(links, ARCHIVE_FORMAT_TAR_PAX_RESTRICTED);
    archive_read_disk_set_behavior(disk,
                                   ARCHIVE_READDISK_NO_XATTR | ARCHIVE_READDISK_NO_ACL | ARCHIVE_READDISK_NO_FFLAGS);
    if (archive_write_open_fd(tar, fd) != ARCHIVE_OK || archive_read_disk_open(disk, root) != ARCHIVE_OK)
        return failed(disk, "read", path, error);

    while ((r = archive_read_next_header(disk, &entry)) != ARCHIVE_EOF) {
        if (r < ARCHIVE_WARN) {
            r = error_set(error, -EIO, "cannot read %s: %s", path,
                          text_or(archive_error_string(disk), "unknown error"));
        } else {
            archive_read_disk_descend(disk);
            r = pack_entry(&packing, entry, error);
        }

        /* Freeing the writer would otherwise fill up the entry and end the tar, as if it were whole. */
        if (r < 0) {
            archive_write_fail(tar);
            return r;
        }
    }
    return archive_write_close(tar) < ARCHIVE_WARN ? failed(tar, "send", path, error) : 0;
}

int tar_tree_write(const char *path, int fd, Error *error) {
    return tar_tree_write_skipping(path, fd, NULL, error);
}

char *tar_tree_destination(const char *target, const char *name) {
    _cleanup_free_ char *last = last_part(name);

    return path_is_folder(target) || endswith(target, "/") ? path_join(target, last) : xstrdup(target);
}

/* libarchive is told to refuse every link and ".." in a path, so the destination's own must have none. */
static int resolve(const char *destination, char **ret, Error *error) {
    _cleanup_free_ char *parent = path_parent(destination), *folder = NULL;

    if (streq(basename(destination), ".")) {
        *ret = realpath(destination, NULL);
        if (!*ret)
            return error_set(error, -errno, "cannot open %s: %m", destination);
        return 0;
    }

    folder = realpath(parent, NULL);
    if (!folder)
        return error_set(error, -errno, "cannot open %s: %m", parent);

    *ret = path_join(folder, basename(destination));
    return 0;
}

static char *place(const char *root, bool is_one, const char *name) {
    char *path;

    name += strspn(name, "/");
    path = is_one ? xasprintf("%s%s", root, strchrnul(name, '/')) : path_join(root, name);
    for (size_t length = strlen(path); length > strlen(root) && path[length - 1] == '/'; length--)
        path[length - 1] = '\0';
    return path;
}

/* libarchive would remove whatever is in the way. */
static int check_place(const char *path, bool is_folder, Error *error) {
    struct stat there;

    if (lstat(path, &there) < 0 || S_ISLNK(there.st_mode) ||
        (is_folder ? S_ISDIR(there.st_mode) : S_ISREG(there.st_mode)))
        return 0;
    return error_set(error, -EEXIST, "cannot write %s: it exists, and is not a %s", path,
                     is_folder ? "folder" : "file");
}

static int write_entry(Archive *tar, ArchiveEntry *entry, Archive *disk, const char *path, const char *shown,
                       Error *error) {
    archive_entry_copy_pathname(entry, path);
    if (archive_write_header(disk, entry) < ARCHIVE_WARN)
        return error_set(error, archive_errno(disk) > 0 ? -archive_errno(disk) : -EBADMSG, "cannot write %s: %s", shown,
                         text_or(archive_error_string(disk), "unknown error"));
    return unpack_data(tar, disk, shown, error);
}

/* The old file stays until the new one is whole. */
static int replace_file(Archive *tar, ArchiveEntry *entry, Archive *disk, const char *path, Error *error) {
    _cleanup_free_ char *partial = xasprintf("%.*s.refit-partial-%d", (int)(basename(path) - path), path, getpid());
    int r = write_entry(tar, entry, disk, partial, path, error);

    if (r < 0) {
        unlink(partial);
        return r;
    }

    if (rename(partial, path) < 0) {
        r = error_set(error, -errno, "cannot write %s: %m", path);
        unlink(partial);
        return r;
    }
    return 0;
}

static int read_entry(Archive *tar, ArchiveEntry *entry, Archive *disk, const char *root, bool is_one, Error *error) {
    _cleanup_free_ char *path = place(root, is_one, archive_entry_pathname(entry)), *original = NULL;
    bool is_link = archive_entry_hardlink(entry) || archive_entry_filetype(entry) == AE_IFLNK;
    int r;

    /* A link in the destination's own place would send the next copy somewhere else. */
    if (!may_pass(entry) || (is_link && strspn(path + strlen(root), "/.") == strlen(path + strlen(root))))
        return error_set(error, -EBADMSG, "%s is not a file or a folder", path);

    if (archive_entry_hardlink(entry)) {
        original = place(root, is_one, archive_entry_hardlink(entry));
        archive_entry_copy_hardlink(entry, original);
    }

    archive_entry_set_perm(entry, archive_entry_perm(entry) & 0777);
    r = check_place(path, !is_link && archive_entry_filetype(entry) == AE_IFDIR, error);
    if (r < 0)
        return r;

    if (!is_link && archive_entry_filetype(entry) == AE_IFREG)
        return replace_file(tar, entry, disk, path, error);
    return write_entry(tar, entry, disk, path, path, error);
}

int tar_tree_read(int fd, const char *destination, bool is_one, const SkipListener *listener, Error *error) {
    _cleanup_(archive_freep) Archive *tar = must(archive_read_new()), *disk = must(archive_write_disk_new());
    _cleanup_free_ char *inside = is_one ? xstrdup(destination) : path_join(destination, "."), *root = NULL;
    uint64_t size = 0;
    ArchiveEntry *entry;
    int r;

    if (!is_one) {
        r = folder_make(destination, 0755, error);
        if (r < 0)
            return r;
    }
    r = resolve(inside, &root, error);
    if (r < 0)
        return r;

    archive_read_support_format_tar(tar);
    archive_write_disk_set_options(disk, ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_SECURE_SYMLINKS |
                                             ARCHIVE_EXTRACT_SECURE_NODOTDOT);
    if (archive_read_open_fd(tar, fd, BLOCK_SIZE) != ARCHIVE_OK)
        return error_set(error, -EBADMSG, "what was sent is not an uncompressed tar");

    while ((r = archive_next(tar, &entry, error)) > 0) {
        size += (uint64_t)MAX(archive_entry_size(entry), (la_int64_t)TAR_TREE_ENTRY_SIZE_MIN);
        if (size > TAR_TREE_SIZE_MAX)
            return error_set(error, -EFBIG, "the copy is over the limit of %s, where a file counts as at least %s",
                             FORMAT_SIZE(TAR_TREE_SIZE_MAX), FORMAT_SIZE(TAR_TREE_ENTRY_SIZE_MIN));

        if (listener && archive_entry_filetype(entry) == AE_IFIFO)
            listener->on_skipped(archive_entry_pathname(entry), listener->userdata);
        else
            r = read_entry(tar, entry, disk, root, is_one, error);
        if (r < 0)
            return r;
    }
    if (r < 0)
        return r;

    return archive_write_close(disk) < ARCHIVE_WARN ? failed(disk, "write", root, error) : 0;
}
