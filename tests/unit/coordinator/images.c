#include <fcntl.h>

#include "coordinator/images/from-tar.h"
#include "lib/base/file.h"
#include "lib/base/tar-tree.h"
#include "tests/unit/test.h"

TEST(an_import_ends_once_it_is_cancelled) {
    _cleanup_close_ int fd = open("root.tar", O_WRONLY | O_CREAT, 0600);
    atomic_bool cancelled = false;

    given_file("root/file", "text");
    assert_ok(tar_tree_write("root", fd, &failure));
    assert_ok(image_from_tar("root.tar", "whole.ext4", &cancelled, &failure));

    cancelled = true;
    assert_int_equal(image_from_tar("root.tar", "cancelled.ext4", &cancelled, &failure), -ECANCELED);
    assert_false(path_exists("cancelled.ext4"));
}
