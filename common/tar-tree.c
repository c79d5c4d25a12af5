#include "common/tar-tree.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/archive.h"
#include "common/file.h"
#include "common/text.h"

#define BLOCK_SIZE (128 * KIB)

DEFINE_CLEANUP(struct archive_entry_linkresolver *, archive_entry_linkresolver_free)

static int failed(Archive *archive, const char *verb, const char *name, Error *error) {
    int number = archive_errno(archive);

    return error_set(error, number > 0 && number != EILSEQ ? -number : -EBADMSG, "cannot %s %s: %s", verb, name,
                     number > 0 && number != EILSEQ ? strerror(number) : archive_error_string(archive) ?: "it is cut short");
}

static int copy_data(Archive *from, Archive *to, const char *name, Error *error) {
    static _Thread_local char chunk[BLOCK_SIZE];
    la_ssize_t n;

    while ((n = archive_read_data(from, chunk, sizeof(chunk))) > 0)
        if (archive_write_data(to, chunk, (size_t)n) < 0)
            return failed(to, "write", name, error);
    if (n < 0)
        return failed(from, "read", name, error);
    return archive_write_finish_entry(to) < ARCHIVE_WARN ? failed(to, "write", name, error) : 0;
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

int tar_tree_write(const char *path, int fd, Error *error) {
    _cleanup_(archive_freep) Archive *disk = must(archive_read_disk_new()), *tar = must(archive_write_new());
    _cleanup_(archive_entry_linkresolver_freep) struct archive_entry_linkresolver *links =
        archive_entry_linkresolver_new();
    _cleanup_free_ char *root = realpath(path, NULL), *name = NULL;
    ArchiveEntry *entry;
    int r;

    if (!root)
        return error_set(error, -errno, "cannot open %s: %m", path);

    name = last_part(path);
    archive_write_set_format_gnutar(tar);
    archive_write_set_bytes_per_block(tar, BLOCK_SIZE);
    archive_write_set_bytes_in_last_block(tar, 1);
    archive_entry_linkresolver_set_strategy(links, ARCHIVE_FORMAT_TAR_GNUTAR);
    archive_read_disk_set_behavior(disk,
                                   ARCHIVE_READDISK_NO_XATTR | ARCHIVE_READDISK_NO_ACL | ARCHIVE_READDISK_NO_FFLAGS);
    if (archive_write_open_fd(tar, fd) != ARCHIVE_OK || archive_read_disk_open(disk, root) != ARCHIVE_OK)
        return failed(disk, "read", path, error);

    while ((r = archive_read_next_header(disk, &entry)) != ARCHIVE_EOF) {
        _cleanup_free_ char *renamed = NULL;

        if (r < ARCHIVE_WARN)
            return error_set(error, -EIO, "cannot read %s: %s", path, archive_error_string(disk) ?: "unknown error");

        archive_read_disk_descend(disk);
        if (!may_pass(entry))
            continue;

        renamed = xasprintf("%s%s", name, archive_entry_pathname(entry) + (streq(root, "/") ? 0 : strlen(root)));
        archive_entry_copy_pathname(entry, renamed);
        archive_entry_linkify(links, &entry, &(ArchiveEntry *){NULL});
        if (archive_write_header(tar, entry) < ARCHIVE_WARN)
            return failed(tar, "send", renamed, error);

        r = archive_entry_size(entry) > 0 ? copy_data(disk, tar, renamed, error) : 0;
        if (r < 0)
            return r;
    }
    return archive_write_close(tar) < ARCHIVE_WARN ? failed(tar, "send", path, error) : 0;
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
        return *ret ? 0 : error_set(error, -errno, "cannot open %s: %m", destination);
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
                         archive_error_string(disk) ?: "unknown error");
    return copy_data(tar, disk, shown, error);
}

/* The old file stays until the new one is whole. */
static int replace_file(Archive *tar, ArchiveEntry *entry, Archive *disk, const char *path, Error *error) {
    _cleanup_free_ char *partial = xasprintf("%.*s.refit-partial-%d", (int)(basename(path) - path), path, getpid());
    int r = write_entry(tar, entry, disk, partial, path, error);

    if (r >= 0 && rename(partial, path) < 0)
        r = error_set(error, -errno, "cannot write %s: %m", path);
    if (r < 0)
        unlink(partial);
    return r;
}

static int read_entry(Archive *tar, ArchiveEntry *entry, Archive *disk, const char *root, bool is_one, Error *error) {
    _cleanup_free_ char *path = place(root, is_one, archive_entry_pathname(entry)), *original = NULL;
    bool is_link = archive_entry_hardlink(entry) || archive_entry_filetype(entry) == AE_IFLNK;

    /* A link in the destination's own place would lead the next copy astray. */
    if (!may_pass(entry) || (is_link && strspn(path + strlen(root), "/.") == strlen(path + strlen(root))))
        return error_set(error, -EBADMSG, "%s is not a file or a folder", path);

    if (archive_entry_hardlink(entry)) {
        original = place(root, is_one, archive_entry_hardlink(entry));
        archive_entry_copy_hardlink(entry, original);
    }

    archive_entry_set_perm(entry, archive_entry_perm(entry) & 0777);
    if (check_place(path, !is_link && archive_entry_filetype(entry) == AE_IFDIR, error) < 0)
        return -EEXIST;
    if (!is_link && archive_entry_filetype(entry) == AE_IFREG)
        return replace_file(tar, entry, disk, path, error);
    return write_entry(tar, entry, disk, path, path, error);
}

int tar_tree_read(int fd, const char *destination, bool is_one, Error *error) {
    _cleanup_(archive_freep) Archive *tar = must(archive_read_new()), *disk = must(archive_write_disk_new());
    _cleanup_free_ char *inside = is_one ? xstrdup(destination) : path_join(destination, "."), *root = NULL;
    uint64_t size = 0;
    ArchiveEntry *entry;
    int r;

    r = is_one ? 0 : folder_make(destination, 0755, error);
    if (r >= 0)
        r = resolve(inside, &root, error);
    if (r < 0)
        return r;

    archive_read_support_format_tar(tar);
    archive_write_disk_set_options(disk, ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_SECURE_SYMLINKS |
                                             ARCHIVE_EXTRACT_SECURE_NODOTDOT);
    if (archive_read_open_fd(tar, fd, BLOCK_SIZE) != ARCHIVE_OK)
        return error_set(error, -EBADMSG, "what was sent is not an uncompressed tar");

    while ((r = archive_read_next_header(tar, &entry)) != ARCHIVE_EOF) {
        if (r < ARCHIVE_WARN || !archive_entry_pathname(entry))
            return failed(tar, "read", "the tar", error);

        size += (uint64_t)MAX(archive_entry_size(entry), (la_int64_t)TAR_TREE_ENTRY_SIZE_MIN);
        if (size > TAR_TREE_SIZE_MAX)
            return error_set(error, -EFBIG, "the copy is over the limit of %s, where a file counts as at least %s",
                             FORMAT_SIZE(TAR_TREE_SIZE_MAX), FORMAT_SIZE(TAR_TREE_ENTRY_SIZE_MIN));

        r = read_entry(tar, entry, disk, root, is_one, error);
        if (r < 0)
            return r;
    }
    return archive_write_close(disk) < ARCHIVE_WARN ? failed(disk, "write", root, error) : 0;
}
