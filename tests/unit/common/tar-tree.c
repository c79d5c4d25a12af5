#include "common/tar-tree.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/archive.h"
#include "common/file.h"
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
    r = tar_tree_read(fd, "work/copy", true, &failure);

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
