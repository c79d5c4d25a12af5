#include "coordinator/coverage/milestones.h"
#include "coordinator/fleet/orders.h"
#include "coordinator/fleet/sandboxes.h"
#include "lib/base/digest.h"
#include "tests/unit/coordinator/world.h"
#include "tests/unit/test.h"

enum {
    OPEN,
    CLOSED,
    OPEN_ELSEWHERE, /* on another channel */
};

static Milestones find(const Sample *samples, size_t count) {
    static const CohortExposure cohorts[] = {
        [OPEN] = {.exposure = EXPOSURE_EXPOSED},
        [CLOSED] = {.exposure = EXPOSURE_COVERED},
        [OPEN_ELSEWHERE] = {.exposure = EXPOSURE_EXPOSED, .channel = 1},
    };
    _cleanup_(curve_done) Curve curve = curve_trace(samples, count, cohorts, ELEMENTSOF(cohorts));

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

TEST(a_new_channel_without_the_fix_leaves_the_first_coverage_standing) {
    Milestones milestones =
        MILESTONES({1, OPEN, 2}, {2, OPEN, 0}, {2, CLOSED, 2}, {5, OPEN_ELSEWHERE, 1}, {7, OPEN_ELSEWHERE, 0});

    assert_reached(milestones, 2, 2, 2);
    assert_int_equal(milestones.exposed_again_usec, 5);
    assert_int_equal(milestones.covered_again_usec, 7);
    assert_reached(MILESTONES({1, OPEN, 2}, {2, OPEN, 0}, {2, CLOSED, 2}, {5, OPEN, 1}, {7, OPEN, 0}), 2, 7, 7);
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

    order_move(sandbox, &(Move){.kernel = world->new->digest});
    fleet_save(&world->fleet, RECORD_SANDBOX, sandbox);
    assert_string_equal(sandbox->cohort->kernel, world->old->digest);
    world_end_move(world, sandbox, world->new->digest, "");
    census_record(&world->census, 500);

    assert_string_equal(sandbox->cohort->kernel, world->new->digest);
    assert_int_equal(census->sample_count, 3);
    assert_int_equal(census->samples[1].count + census->samples[2].count, 1);
    assert_int_equal(census->samples[2].time_usec, 1001);
}

TEST(the_coarse_history_adds_up_the_tenants) {
    _cleanup_(world_freep) World *world = world_new();
    _cleanup_free_ Sample *fine = NULL, *coarse = NULL;
    size_t fine_count, coarse_count;
    Sandbox *sandbox = NULL;

    world_add_node(world, "node", 8, 1000);
    for (int i = 0; i < 3; i++) {
        world->owner = world_add_tenant(world, id_random().hex, &(Tenant *){NULL});
        assert_ok(world_create_sandbox(world, "a", 128, &sandbox));
        world_end_move(world, sandbox, world->old->digest, "");
    }
    census_record(&world->census, 1000);
    fleet_delete(&world->fleet, RECORD_SANDBOX, sandbox);
    census_record(&world->census, 2000);

    fine = census_copy_samples(&world->census, GRAIN_FINE, UINT64_MAX, &fine_count);
    coarse = census_copy_samples(&world->census, GRAIN_COARSE, UINT64_MAX, &coarse_count);
    require(fine_count == 4 && fine[3].count == 0);
    assert_int_equal(coarse_count, 2);
    require(coarse[0].time_usec == 1000 && coarse[0].count == 3);
    require(coarse[1].time_usec == 2000 && coarse[1].count == 2 && coarse[1].cohort == coarse[0].cohort);
}

#define CHURNING_SANDBOXES 500

static Sandbox *start_sandbox(World *world, const Kernel *kernel) {
    Sandbox *sandbox = NULL;

    string_replace(&world->channel->kernel, kernel->digest);
    assert_ok(world_create_sandbox(world, NULL, 128, &sandbox));
    world_end_move(world, sandbox, kernel->digest, "");
    return sandbox;
}

/* Each minute a sandbox ends or begins. Each week there is a new kernel, which has the whole fleet within a day. */
TEST(a_year_of_churn_leaves_a_short_history_that_has_each_kernels_end) {
    _cleanup_(world_freep) World *world = world_new();
    const Kernel *kernel = world->old, *last = NULL;
    Sandbox *sandboxes[CHURNING_SANDBOXES] = {0};
    const Census *census = &world->census;
    size_t ends_seen = 0;

    world_add_node(world, "large", 100000, 100000000);
    for (usec_t minute = 0; minute < 365 * USEC_PER_DAY / USEC_PER_MINUTE; minute++) {
        Sandbox **place = &sandboxes[minute / 2 % CHURNING_SANDBOXES];

        if (minute % (7 * USEC_PER_DAY / USEC_PER_MINUTE) == 5000) {
            last = kernel;
            kernel = world_add_kernel(world, id_random().hex);
        }
        if (minute % 2 == 1)
            *place = start_sandbox(world, kernel);
        else if (*place)
            fleet_delete(&world->fleet, RECORD_SANDBOX, TAKE_PTR(*place));
        world->now.realtime += USEC_PER_MINUTE;
        census_record(&world->census, world->now.realtime);

        if (last && census_count_on(census, last->digest) == 0) {
            VECTOR_FOREACH(const Cohort, cohort, &census->cohorts)
                require(!streq(cohort->kernel, last->digest) || cohort->recorded_count == 0);
            ends_seen += TAKE_PTR(last) != NULL;
        }
    }

    assert_int_equal(ends_seen, 52);
    assert_in_range(census->sample_count, 52 * 2, 30000);
    assert_int_equal(world->fleet.sandboxes.count, CHURNING_SANDBOXES);
    assert_int_equal(world->fleet.profiles.count, 1);
}
