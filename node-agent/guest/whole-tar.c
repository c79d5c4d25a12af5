#include "node-agent/guest/whole-tar.h"

#include <stdio.h>
#include <unistd.h>

#include "lib/base/text.h"

#define CHUNK_SIZE (256 * KIB)

typedef struct archive_entry_linkresolver LinkResolver;
DEFINE_CLEANUP(LinkResolver *, archive_entry_linkresolver_free)

static int fail(Archive *archive, const char *verb, const char *name, Error *error) {
    return error_set(error, -EIO, "cannot %s %s: %s", verb, name,
                     text_or(archive_error_string(archive), "it broke off"));
}

/* The end of each piece is kept back, and so is seen again with what follows it. */
static int copy_contents(Archive *from, Archive *to, const char *name, const Censor *censor, Error *error) {
    static char chunk[CHUNK_SIZE];
    size_t size = 0;
    la_ssize_t n;

    do {
        size_t kept;

        n = archive_read_data(from, chunk + size, sizeof(chunk) - size);
        if (n < 0)
            return fail(from, "read", name, error);

        size += (size_t)n;
        kept = n > 0 && censor ? MIN(size, CENSORED_SIZE_MAX) : 0;
        if (censor)
            censor->overwrite(chunk, size);
        if (size > kept && archive_write_data(to, chunk, size - kept) < 0)
            return fail(to, "write", name, error);

        memmove(chunk, chunk + size - kept, kept);
        size = kept;
    } while (n > 0);
    return 0;
}

static int copy_entry(Archive *from, Archive *to, ArchiveEntry *entry, const Censor *censor, Error *error) {
    const char *name = archive_entry_pathname(entry);

    if (archive_write_header(to, entry) < ARCHIVE_WARN)
        return fail(to, "write", name, error);
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_size(entry) == 0)
        return 0;
    return copy_contents(from, to, name, censor, error);
}

int whole_tar_write(int fd, const Censor *censor, Error *error) {
    _cleanup_(archive_freep) Archive *disk = must(archive_read_disk_new()), *tar = must(archive_write_new());
    _cleanup_(archive_entry_linkresolver_freep) LinkResolver *links = must(archive_entry_linkresolver_new());
    ArchiveEntry *entry, *unused;
    int result, r;

    archive_write_set_format_pax(tar);
    archive_write_set_options(tar, "hdrcharset=BINARY");
    archive_write_set_bytes_per_block(tar, CHUNK_SIZE);
    archive_write_set_bytes_in_last_block(tar, 1);
    archive_entry_linkresolver_set_strategy(links, ARCHIVE_FORMAT_TAR_PAX_INTERCHANGE);
    archive_read_disk_set_behavior(disk, ARCHIVE_READDISK_NO_FFLAGS);
    if (archive_write_open_fd(tar, fd) != ARCHIVE_OK || archive_read_disk_open(disk, ".") != ARCHIVE_OK)
        return error_set(error, -EIO, "cannot begin the tar");

    while ((result = archive_read_next_header(disk, &entry)) != ARCHIVE_EOF) {
        if (result < ARCHIVE_WARN)
            return fail(disk, "read", "the files", error);
        if (archive_entry_filetype(entry) == AE_IFSOCK || (censor && censor->leaves_out(entry)))
            continue;

        archive_read_disk_descend(disk);
        archive_entry_linkify(links, &entry, &unused);
        r = copy_entry(disk, tar, entry, censor, error);
        if (r < 0)
            return r;
    }
    return archive_write_close(tar) != ARCHIVE_OK ? fail(tar, "end", "the tar", error) : 0;
}

/* The guest wrote this tar itself. */
static int unpack(int fd, Error *error) {
    _cleanup_(archive_freep) Archive *tar = must(archive_read_new()), *disk = must(archive_write_disk_new());
    ArchiveEntry *entry;
    int r;

    archive_read_support_format_tar(tar);
    archive_write_disk_set_options(disk, ARCHIVE_EXTRACT_OWNER | ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_TIME |
                                             ARCHIVE_EXTRACT_XATTR | ARCHIVE_EXTRACT_ACL);
    if (archive_read_open_fd(tar, fd, CHUNK_SIZE) != ARCHIVE_OK)
        return fail(tar, "read", "the tar", error);

    while ((r = archive_next(tar, &entry, error)) > 0)
        if (archive_read_extract2(tar, entry, disk) < ARCHIVE_WARN)
            return fail(tar, "write", archive_entry_pathname(entry), error);
    if (r < 0)
        return r;
    return archive_write_close(disk) < ARCHIVE_WARN ? fail(disk, "finish", "the folders", error) : 0;
}

int whole_tar_main(int argc, char **argv) {
    int option = name_lookup((const char *const *)argv, "--directory"), r;
    Error error;

    if (option < 0 || option + 1 == argc || chdir(argv[option + 1]) < 0)
        r = error_set(&error, -EINVAL, "it was given no folder that it can enter");
    else if (streq(argv[1], "--create"))
        r = whole_tar_write(STDOUT_FILENO, NULL, &error);
    else
        r = unpack(STDIN_FILENO, &error);

    /* In CRIU's own form, so that it is found as the cause. */
    if (r < 0)
        dprintf(STDERR_FILENO, "Error (tar): %s\n", error.message);
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
