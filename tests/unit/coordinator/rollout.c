#include "coordinator/fleet/sandboxes.h"
#include "coordinator/rollout/planner.h"
#include "coordinator/rollout/rollouts.h"
#include "tests/unit/coordinator/world.h"
#include "tests/unit/test.h"

#define SOAK_USEC USEC_PER_HOUR

static World *given_fleet(size_t sandboxes) {
    World *world = world_new();

    world_add_node(world, "a", 1000, 100000);
    world_add_node(world, "b", 1000, 100000);
    while (sandboxes-- > 0) {
        Sandbox *sandbox = NULL;

        assert_ok(world_create_sandbox(world, NULL, 128, &sandbox));
        world_end_move(world, sandbox, world->old->digest, "");
    }
    return world;
}

static Rollout *start(World *world, const Kernel *kernel, const char *waves) {
    RolloutRequest request = {world->channel, kernel, "author", waves, SOAK_USEC, USEC_PER_MINUTE};
    Rollout *rollout = NULL;

    assert_ok(rollout_start(&world->fleet, &request, world->now, &rollout, &failure));
    return rollout;
}

/* Every order is carried out, or fails with `move_error`. Returns how many there were. */
static size_t obey(World *world, const char *move_error, const Node *silent) {
    size_t count = 0;

    MAP_FOREACH(Sandbox, sandbox, &world->fleet.sandboxes) {
        if (!sandbox_move_is_pending(sandbox) || (silent && streq(sandbox->node, silent->name)))
            continue;
        world_end_move(world, sandbox, isempty(move_error) ? sandbox->ordered_kernel : sandbox->kernel, move_error);
        count++;
    }
    world_pass_time(world, USEC_PER_SEC, silent);
    return count;
}

TEST(waves_grow_and_each_soaks_before_the_next) {
    static const size_t sizes[] = {1, 3, 16, 20};
    _cleanup_(world_freep) World *world = given_fleet(40);
    Rollout *rollout = start(world, world->new, DEFAULT_WAVES);

    ARRAY_FOREACH(size, sizes, ELEMENTSOF(sizes)) {
        assert_string_equal(world->channel->kernel, world->old->digest);
        assert_int_equal(obey(world, "", NULL), *size);
        world_pass_time(world, SOAK_USEC / 2, NULL);
        assert_int_equal(obey(world, "", NULL), 0);
        world_pass_time(world, SOAK_USEC / 2, NULL);
    }

    assert_int_equal(rollout->state, ROLLOUT_DONE);
    assert_string_equal(world->channel->kernel, world->new->digest);
}

TEST(a_failed_canary_halts_the_rollout) {
    _cleanup_(world_freep) World *world = given_fleet(10);
    Rollout *rollout = start(world, world->new, DEFAULT_WAVES);

    assert_int_equal(obey(world, "it panicked", NULL), 1);
    world_pass_time(world, SOAK_USEC, NULL);

    assert_int_equal(rollout->state, ROLLOUT_HALTED);
    assert_contains(rollout->detail, "it panicked");
    assert_int_equal(obey(world, "", NULL), 0);
    assert_string_equal(world->channel->kernel, world->old->digest);
}

TEST(a_refused_kernel_moves_nobody) {
    _cleanup_(world_freep) World *world = given_fleet(10);

    world_report_kernel(world, map_get(&world->fleet.nodes, "b"), world->new, KERNEL_REPORT__STATE__REFUSED);

    assert_string_equal(start(world, world->new, DEFAULT_WAVES)->detail, "node b refused it");
    assert_int_equal(obey(world, "", NULL), 0);
}

TEST(new_sandboxes_boot_the_target_only_after_the_canary_has_passed) {
    _cleanup_(world_freep) World *world = given_fleet(4);
    Sandbox *early = NULL, *late = NULL;

    start(world, world->new, "1");
    obey(world, "", NULL);
    assert_ok(world_create_sandbox(world, NULL, 128, &early));
    assert_string_equal(early->ordered_kernel, world->old->digest);

    world_pass_time(world, SOAK_USEC, NULL);
    assert_ok(world_create_sandbox(world, NULL, 128, &late));
    assert_string_equal(late->ordered_kernel, world->new->digest);
}

TEST(a_silent_node_holds_up_the_end_of_a_rollout_but_not_the_other_nodes) {
    _cleanup_(world_freep) World *world = given_fleet(10);
    const Node *silent = map_get(&world->fleet.nodes, "a");
    Rollout *rollout;

    world_pass_time(world, USEC_PER_MINUTE, silent);
    rollout = start(world, world->new, DEFAULT_WAVES);
    for (int i = 0; i < 5; i++) {
        obey(world, "", silent);
        world_pass_time(world, SOAK_USEC, silent);
    }
    assert_int_equal(rollout->moved, 5);
    assert_int_equal(rollout->state, ROLLOUT_MOVING);
    assert_contains(rollout->detail, "node a, which is silent");

    world_pass_time(world, USEC_PER_SEC, NULL);
    assert_int_equal(obey(world, "", NULL), 5);
    assert_int_equal(rollout->state, ROLLOUT_DONE);
}

TEST(a_rollout_leaves_stopped_sandboxes_to_their_next_boot) {
    _cleanup_(world_freep) World *world = given_fleet(2);
    Sandbox *stopped = world->fleet.sandboxes.entries[0].value;

    assert_ok(sandbox_stop(&world->fleet, stopped, &failure));
    start(world, world->new, "100%");
    assert_int_equal(obey(world, "", NULL), 1);

    assert_ok(sandbox_start(&world->fleet, stopped, &failure));
    assert_string_equal(stopped->ordered_kernel, world->new->digest);
}

TEST(a_later_rollout_takes_over_and_can_go_back) {
    _cleanup_(world_freep) World *world = given_fleet(4);
    Rollout *first = start(world, world->new, "50%"), *second;

    assert_int_equal(obey(world, "", NULL), 2);
    second = start(world, world->old, "100%");
    assert_int_equal(obey(world, "", NULL), 2);

    assert_int_equal(first->state, ROLLOUT_SUPERSEDED);
    assert_int_equal(second->state, ROLLOUT_DONE);
}

TEST(waves_must_grow) {
    static const char *const bad[] = {"", "0", "1,1", "50%,10%", "101%", "1,,2", "a", "-1"};
    Waves waves;

    assert_ok(waves_parse("1, 5, 50%", &waves, &failure));
    assert_int_equal(waves.count, 4);

    ARRAY_FOREACH(text, bad, ELEMENTSOF(bad))
        assert_refused(waves_parse(*text, &waves, &failure), -EINVAL, "growing");
}
