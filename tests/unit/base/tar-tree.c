#include "lib/base/tar-tree.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/archive.h"
#include "lib/base/file.h"
#include "tests/unit/test.h"

typedef struct Entry {
    const char *name; /* NULL ends the list */
    mode_t mode;
    const char *symlink, *hardlink;
} Entry;

/* Receives what a hostile guest sends, as work/copy, beside a file that it must not reach. */
static int receive(const Entry *entries) {
    _cleanup_(archive_freep) Archive *tar = archive_write_new();
    _cleanup_free_ char *victim = NULL;
    _cleanup_strings_ Vector names = {0};
    _cleanup_close_ int fd = -1;
    int r;

    archive_write_set_format_gnutar(tar);
    archive_write_open_filename(tar, "sent.tar");
    for (; entries->name; entries++) {
        _cleanup_(archive_entry_freep) ArchiveEntry *entry = archive_entry_new();

        archive_entry_copy_pathname(entry, entries->name);
        archive_entry_set_mode(entry, entries->mode);
        archive_entry_copy_symlink(entry, entries->symlink);
        archive_entry_copy_hardlink(entry, entries->hardlink);
        archive_write_header(tar, entry);
    }
    archive_write_close(tar);

    assert_ok(path_remove("work", &failure));
    given_file("work/victim", "safe");
    fd = open("sent.tar", O_RDONLY);
    r = tar_tree_read(fd, "work/copy", true, NULL, &failure);

    require(folder_list("work", &names, NULL) == 0 && file_read_text("work/victim", KIB, &victim, NULL) == 0);
    assert_string_equal(victim, "safe");
    assert_int_equal(names.count, 1 + path_exists("work/copy"));
    return r;
}

#define RECEIVE(...) receive((const Entry[]){__VA_ARGS__, {0}})

TEST(a_copy_takes_its_name_from_the_receiver) {
    struct stat status;

    assert_ok(RECEIVE({"victim", S_IFREG | 04755}));
    require(stat("work/copy", &status) == 0 && !(status.st_mode & S_ISUID));

    assert_ok(RECEIVE({"a", S_IFDIR | 0755}, {"/victim/x", S_IFREG | 0644}, {"../victim", S_IFREG | 0644}));
    require(path_exists("work/copy/x") && path_exists("work/copy/victim"));
}

TEST(a_copy_cannot_be_led_outside_its_destination) {
    require(RECEIVE({"a", S_IFDIR | 0755}, {"a/../victim", S_IFREG | 0644}) < 0);
    require(RECEIVE({"a/up", S_IFLNK | 0777, ".."}, {"a/up/victim", S_IFREG | 0644}) < 0);
    require(RECEIVE({"a", S_IFLNK | 0777, "."}) < 0);
    require(RECEIVE({"a/.", S_IFLNK | 0777, "."}) < 0);
    require(RECEIVE({"a/same", S_IFREG | 0644, .hardlink = "a/../victim"}) < 0);
    require(RECEIVE({"a/up", S_IFLNK | 0777, ".."}, {"a/same", S_IFREG | 0644, .hardlink = "a/up/victim"}) < 0);
    require(RECEIVE({"a/device", S_IFCHR | 0666}) < 0);
    assert_ok(RECEIVE({"a/there", S_IFLNK | 0777, "../victim"}, {"a/there", S_IFREG | 0644}));
}

/* A folder, and then only the header of a file. */
static int receive_announcement(uint64_t size) {
    _cleanup_(archive_freep) Archive *tar = archive_write_new();
    _cleanup_(archive_entry_freep) ArchiveEntry *entry = archive_entry_new();
    _cleanup_close_ int fd = -1;
    char headers[2 * 512];

    archive_write_set_format_gnutar(tar);
    archive_write_set_bytes_per_block(tar, 0);
    archive_write_open_memory(tar, headers, sizeof(headers), NULL);
    archive_entry_copy_pathname(entry, "a");
    archive_entry_set_mode(entry, AE_IFDIR | 0700);
    require(archive_write_header(tar, entry) == ARCHIVE_OK);

    archive_entry_copy_pathname(entry, "a/file");
    archive_entry_set_mode(entry, AE_IFREG | 0600);
    archive_entry_set_size(entry, (la_int64_t)size);
    require(archive_write_header(tar, entry) == ARCHIVE_OK);

    fd = open(given_bytes("sent.tar", headers, sizeof(headers)), O_RDONLY);
    return tar_tree_read(fd, "copy", true, NULL, &failure);
}

TEST(a_copy_ends_at_its_limit_and_even_a_folder_counts) {
    const uint64_t room = TAR_TREE_SIZE_MAX - TAR_TREE_ENTRY_SIZE_MIN;

    assert_refused(receive_announcement(room + 1), -EFBIG, "over the limit of 1 TiB");
    assert_refused(receive_announcement(room), -EBADMSG, "copy/file");
}
