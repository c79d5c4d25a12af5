#include "kernel-builds/builder/release-keys.h"
#include "tests/unit/test.h"

TEST(each_of_kernel_orgs_release_keys_is_believed_by_its_whole_fingerprint) {
    assert_true(is_release_key("647F28654894E3BD457199BE38DBBDC86092693E"));
    assert_true(is_release_key("E27E5D8A3403A2EF66873BBCDEA66FF797772CDC"));
    assert_true(is_release_key("ABAF11C65A2970B130ABE3C479BE3E4300411886"));
    assert_true(is_release_key("AC2B29BD34A6AFDDB3F68F35E7BFC8EC95861109"));
    assert_false(is_release_key("00000000000000000000000038DBBDC86092693E"));
    assert_false(is_release_key("38DBBDC86092693E"));
}
