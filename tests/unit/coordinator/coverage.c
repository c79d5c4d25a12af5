#include "coordinator/coverage/milestones.h"
#include "coordinator/fleet/sandboxes.h"
#include "tests/unit/coordinator/world.h"
#include "tests/unit/test.h"

enum {
    OPEN,
    CLOSED
};

static Milestones find(const Sample *samples, size_t count) {
    _cleanup_(curve_done) Curve curve =
        curve_trace(samples, count, (Exposure[]){EXPOSURE_EXPOSED, EXPOSURE_COVERED}, 2);

    return milestones_find(&curve);
}

#define MILESTONES(...) find((Sample[]){__VA_ARGS__}, ELEMENTSOF(((Sample[]){__VA_ARGS__})))

static void assert_reached(Milestones milestones, usec_t half, usec_t most, usec_t all) {
    assert_int_equal(milestones.reached_usec[0], half);
    assert_int_equal(milestones.reached_usec[1], most);
    assert_int_equal(milestones.reached_usec[2], all);
}

TEST(each_milestone_is_when_its_share_was_reached) {
    assert_reached(MILESTONES({1, OPEN, 100}, {2, OPEN, 51}, {2, CLOSED, 49}, {3, OPEN, 50}, {3, CLOSED, 50},
                              {4, OPEN, 5}, {4, CLOSED, 95}, {5, OPEN, 0}, {5, CLOSED, 100}),
                   3, 4, 5);
}

TEST(one_sandbox_in_a_million_keeps_coverage_open) {
    assert_reached(MILESTONES({1, OPEN, 1}, {1, CLOSED, 999999}), 1, 1, 0);
}

TEST(a_rollback_reopens_coverage) {
    assert_reached(MILESTONES({1, CLOSED, 10}, {2, OPEN, 1}, {3, OPEN, 0}), 1, 3, 3);
}

TEST(an_empty_fleet_neither_starts_nor_breaks_a_stretch) {
    assert_reached(MILESTONES({1, OPEN, 2}, {2, OPEN, 0}), 0, 0, 0);
    assert_reached(MILESTONES({1, CLOSED, 2}, {2, CLOSED, 0}, {3, CLOSED, 1}), 1, 1, 1);
}

TEST(an_order_can_expose_a_sandbox_but_never_cover_it) {
    assert_int_equal(cohort_exposure(EXPOSURE_EXPOSED, EXPOSURE_COVERED), EXPOSURE_EXPOSED);
    assert_int_equal(cohort_exposure(EXPOSURE_COVERED, EXPOSURE_EXPOSED), EXPOSURE_EXPOSED);
    assert_int_equal(cohort_exposure(EXPOSURE_UNCOUNTED, EXPOSURE_COVERED), EXPOSURE_UNCOUNTED);
}

TEST(history_follows_reports_and_never_runs_backwards) {
    _cleanup_(world_freep) World *world = world_new();
    const Census *census = &world->census;
    Sandbox *sandbox = NULL;

    world_add_node(world, "node", 8, 1000);
    assert_ok(world_create_sandbox(world, "a", 128, &sandbox));
    world_end_move(world, sandbox, world->old->digest, "");
    census_record(&world->census, 1000);

    sandbox_order_move(&world->fleet, sandbox, &(Order){world->new->digest});
    assert_string_equal(sandbox->cohort->kernel, world->old->digest);
    world_end_move(world, sandbox, world->new->digest, "");
    census_record(&world->census, 500);

    assert_string_equal(sandbox->cohort->kernel, world->new->digest);
    assert_int_equal(census->sample_count, 3);
    assert_int_equal(census->samples[1].count + census->samples[2].count, 1);
    assert_int_equal(census->samples[2].time_usec, 1001);
}
