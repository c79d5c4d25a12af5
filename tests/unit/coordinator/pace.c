#include "coordinator/rollout/pace.h"
#include "tests/unit/test.h"

static size_t plan_often(Pace *pace, usec_t longest_wait) {
    for (unsigned i = 0; i < 1000; i++)
        pace_begin_plan(pace, longest_wait);
    return pace->nodes;
}

TEST(rollouts_slow_down_while_replies_are_late_and_never_stop) {
    Pace pace = {0};

    assert_int_equal(plan_often(&pace, PACE_LATE_USEC), PACE_NODES_MAX);
    assert_true(pace_begin_plan(&pace, PACE_LATE_USEC + 1) < PACE_NODES_MAX);
    assert_int_equal(plan_often(&pace, USEC_PER_MINUTE), PACE_NODES_MIN);
    assert_int_equal(plan_often(&pace, 0), PACE_NODES_MAX);
}

TEST(only_a_slow_plan_is_followed_by_a_pause_and_that_is_short) {
    Pace pace = {0};

    pace_end_plan(&pace, USEC_PER_HOUR, USEC_PER_HOUR + 100);
    assert_int_equal(pace.next_usec, 0);

    pace_end_plan(&pace, 0, USEC_PER_MINUTE);
    assert_in_range(pace.next_usec, USEC_PER_MINUTE + 1, USEC_PER_MINUTE + USEC_PER_SEC);
}
