#include <unistd.h>

#include "lib/base/archive.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "tests/unit/test.h"

static char *read_text(const char *path) {
    char *text = NULL;

    assert_ok(file_read_text(path, KIB, &text, &failure));
    return text;
}

TEST(a_byte_order_mark_is_dropped_from_text) {
    assert_taken_string(read_text(given_file("bom", "\xef\xbb\xbfz\xc3\xa9")), "z\xc3\xa9");
}

TEST(a_file_that_cannot_be_text_is_named) {
    _cleanup_free_ char *text = NULL;

    assert_refused(file_read_text(given_bytes("binary", "a\0b", 3), KIB, &text, &failure), -EINVAL, "binary");
    assert_refused(file_read_text(given_bytes("utf-16", "\xff\xfez\0", 4), KIB, &text, &failure), -EINVAL, "in UTF-8");
    assert_refused(file_read_text(given_file("long", "12345"), 4, &text, &failure), -EINVAL, "long");
    assert_true(file_read_text("missing", KIB, &text, &failure) < 0);
    assert_contains(failure.message, "missing");
    assert_null(text);
}

TEST(removing_a_tree_follows_no_link) {
    given_file("kept/file", "");
    given_file("doomed/deep/file", "");
    assert_ok(symlink("../kept", "doomed/link"));

    assert_ok(path_remove("doomed", &failure));

    assert_false(path_exists("doomed"));
    assert_true(path_exists("kept/file"));
}

TEST(a_lock_has_one_holder) {
    _cleanup_close_ int first = file_lock("lock", 0, &failure);

    assert_ok(first);
    assert_int_equal(file_lock("lock", 0, &failure), -EBUSY);

    closep(&first);
    first = file_lock("lock", 0, &failure);
    assert_ok(first);
}

TEST(a_crash_leaves_no_partial_file_behind) {
    given_file("state/whole", "");
    given_file("state/half" PARTIAL_MARK "abc", "");

    assert_ok(folder_prepare("state", &failure));

    assert_true(path_exists("state/whole"));
    assert_false(path_exists("state/half" PARTIAL_MARK "abc"));
}

static const char *given_tar(const char *name, const char *contents) {
    _cleanup_(archive_freep) Archive *archive = archive_write_new();

    assert_int_equal(archive_write_set_format_ustar(archive), ARCHIVE_OK);
    assert_int_equal(archive_write_open_filename(archive, "given.tar"), ARCHIVE_OK);
    assert_ok(archive_add(archive, name, S_IFREG | 0644, contents, strlen(contents), &failure));
    return "given.tar";
}

TEST(an_archive_cannot_write_outside_its_folder) {
    assert_ok(folder_make("inside", 0700, &failure));

    assert_true(archive_unpack(given_tar("../outside", "x"), "inside", KIB, &failure) < 0);
    assert_false(path_exists("outside"));

    assert_ok(archive_unpack(given_tar("a/b", "x"), "inside", KIB, &failure));
    assert_taken_string(read_text("inside/a/b"), "x");
}

TEST(an_archive_unpacks_only_up_to_a_limit) {
    assert_ok(folder_make("inside", 0700, &failure));
    assert_true(archive_unpack(given_tar("file", "12345"), "inside", 4, &failure) < 0);
    assert_contains(failure.message, "given.tar");
}

TEST(a_failed_program_is_quoted) {
    assert_true(process_run(&(Process){.argv = ARGV("sh", "-c", "echo the cause >&2; exit 3")}, &failure) < 0);
    assert_contains(failure.message, "the cause");

    assert_true(process_run(&(Process){.argv = ARGV("no-such-program")}, &failure) < 0);
    assert_contains(failure.message, "no-such-program");
}

TEST(a_program_is_ended_at_its_deadline) {
    Process process = {.argv = ARGV("sleep", "600"), .timeout_usec = 50 * USEC_PER_MSEC};

    assert_int_equal(process_run(&process, &failure), -ETIMEDOUT);
}
