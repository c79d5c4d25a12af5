#include "kernel-builds/evidence/release-log.h"

#include "lib/base/text.h"
#include "tests/unit/test.h"

#define FIX "111111111111"
#define BACKPORT "222222222222"
#define AGAIN "333333333333"
#define OTHER "444444444444"
#define WHOLE(id) id "0000000000000000000000000000"

#define ENTRY(id, title, body) "commit " WHOLE(id) "\nAuthor: A <a@example.com>\n\n    " title "\n    \n" body "\n\n"
#define FIXING(id) ENTRY(id, "a fix", "    [ Upstream commit " WHOLE(FIX) " ]\n    \n    commit " WHOLE(OTHER) "\n")
#define REVERTING                    \
    ENTRY(AGAIN, "Revert \"a fix\"", \
          "    This reverts commit " WHOLE(BACKPORT) " which is\n    commit " WHOLE(FIX) " upstream.\n")

static bool add(ReleaseLog *log, uint16_t stable, const char *title, const char *entries) {
    _cleanup_free_ char *text = xasprintf(ENTRY("555555555555", "%s", "") "%s", title, entries);

    return release_log_add(log, (KernelVersion){.major = 6, .minor = 1, .stable = stable}, text);
}

static bool says(const ReleaseLog *log, const char *words) {
    _cleanup_free_ char *text = release_log_format(log);

    return strstr(text, words);
}

TEST(a_release_log_follows_a_fix_through_its_revert_and_its_return) {
    _cleanup_(release_log_done) ReleaseLog log = {0};

    assert_true(add(&log, 1, "Linux 6.1.1", FIXING(BACKPORT)));
    assert_true(says(&log, "carries " FIX " 6.1.1\n") && says(&log, "carries " BACKPORT) && !says(&log, OTHER));

    assert_true(add(&log, 2, "Linux 6.1.2", REVERTING));
    assert_true(says(&log, "reverts " FIX " 6.1.2\n") && says(&log, "reverts " BACKPORT));

    assert_true(add(&log, 3, "Linux 6.1.3", FIXING(OTHER)));
    assert_true(says(&log, "carries " FIX " 6.1.3\n") && !says(&log, "reverts"));
}

TEST(a_release_log_runs_from_new_to_old) {
    _cleanup_(release_log_done) ReleaseLog log = {0};

    assert_true(add(&log, 1, "Linux 6.1.1", REVERTING FIXING(BACKPORT)));
    assert_true(says(&log, "reverts " FIX));
}

TEST(a_revert_may_quote_a_short_id) {
    _cleanup_(release_log_done) ReleaseLog log = {0};

    assert_true(add(&log, 1, "Linux 6.1.1",
                    ENTRY(AGAIN, "Revert", "    This reverts commit " BACKPORT " (a fix).") FIXING(BACKPORT)));
    assert_true(says(&log, "reverts " FIX));
}

TEST(the_log_of_another_release_is_refused) {
    _cleanup_(release_log_done) ReleaseLog log = {0};

    assert_false(add(&log, 1, "Linux 6.1.2", FIXING(BACKPORT)));
    assert_false(says(&log, FIX));
}
