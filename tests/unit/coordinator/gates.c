/* What counts against a kernel, and what follows. */
#include "coordinator/fleet/maintenance.h"
#include "coordinator/fleet/settings.h"
#include "lib/base/shared-text.h"
#include "lib/link/link.h"
#include "tests/shortcuts.h"
#include "tests/unit/coordinator/rolling.h"

#define SLOT_USEC (CLEARANCE_USEC + USEC_PER_MINUTE + HANDOVER_USEC)

static void report_all(World *world, Health health) {
    MAP_FOREACH(Sandbox, sandbox, &world->fleet.sandboxes)
        world_report(world, sandbox, SANDBOX_REPORT__STATE__RUNNING, health);
}

static Sandbox *arrive(World *world, Health health) {
    Sandbox *sandbox = first_moving(world);

    world_end_move(world, sandbox, sandbox->order.kernel, "");
    world_report(world, sandbox, SANDBOX_REPORT__STATE__RUNNING, health);
    return sandbox;
}

static void forbid(World *world, const Kernel *kernel) {
    assert_ok(revoke_kernel(&world->fleet, &world->admin, kernel, &failure));
}

TEST(a_failed_canary_is_followed_by_another_and_two_end_the_rollout) {
    _cleanup_(world_freep) World *world = given_fleet(2, 10);
    Rollout *rollout = start_rollout(world, world->new, "1");

    assert_int_equal(obey(world, "it panicked", NULL), 1);
    assert_int_equal(obey(world, "it panicked", NULL), 1);

    assert_int_equal(rollout->state, ROLLOUT_ROLLED_BACK);
    assert_contains(rollout->cause, "2 failures, where the budget allows 1");
    assert_contains(rollout->cause, "it panicked");
    assert_int_equal(obey_to_the_end(world, NULL), 0);
}

TEST(one_hostile_guest_cannot_halt_the_patching_or_escape_it) {
    _cleanup_(world_freep) World *world = given_fleet(2, 10);
    Rollout *rollout = start_rollout(world, world->new, "1");
    Sandbox *hostile = arrive(world, HEALTH__NO_PROBE);

    for (int i = 0; i < 5; i++) {
        world_report(world, hostile, SANDBOX_REPORT__STATE__FAILED, HEALTH__NO_PROBE);
        assert_ok(sandbox_start(&world->fleet, &world->admin, hostile, &failure));
        obey(world, "", NULL);
    }
    obey_to_the_end(world, NULL);

    assert_int_equal(rollout->state, ROLLOUT_DONE);
    assert_int_equal(rollout->failures, 1);
    assert_string_equal(hostile->reported.kernel, world->new->digest);
}

TEST(a_probe_that_fails_after_the_move_rolls_the_fleet_back) {
    _cleanup_(world_freep) World *world = given_fleet(2, 6);
    Rollout *rollout;

    report_all(world, HEALTH__HEALTHY);
    rollout = start_rollout(world, world->new, "1");
    arrive(world, HEALTH__UNHEALTHY);
    arrive(world, HEALTH__HEALTH_STARTING);
    assert_contains(rollout->detail, "waiting for its health probe");
    world_pass_time(world, rollout->health_timeout_usec, NULL);

    assert_int_equal(rollout->state, ROLLOUT_ROLLING_BACK);
    assert_int_equal(obey_to_the_end(world, NULL), 2);
    assert_int_equal(rollout->state, ROLLOUT_ROLLED_BACK);
    assert_int_equal(census_count_on(&world->census, world->old->digest), 6);
}

TEST(a_sandbox_that_was_unhealthy_before_does_not_count) {
    _cleanup_(world_freep) World *world = given_fleet(2, 4);
    Rollout *rollout;

    report_all(world, HEALTH__UNHEALTHY);
    rollout = start_rollout(world, world->new, "100%");
    for (int i = 0; i < 4; i++)
        arrive(world, HEALTH__UNHEALTHY);
    world_pass_time(world, SOAK_USEC, NULL);

    assert_int_equal(rollout->state, ROLLOUT_DONE);
    assert_int_equal(rollout->failures, 0);
}

TEST(a_broken_probe_causes_no_more_reboots) {
    _cleanup_(world_freep) World *world = given_fleet(2, 4);
    Rollout *rollout;

    world_report(world, nth_sandbox(world, 0), SANDBOX_REPORT__STATE__RUNNING, HEALTH__HEALTHY);
    rollout = start_rollout(world, world->new, "1");
    assert_ptr_equal(arrive(world, HEALTH__UNHEALTHY), nth_sandbox(world, 0));

    assert_int_equal(obey_to_the_end(world, NULL), 3);
    assert_int_equal(rollout->state, ROLLOUT_DONE);
}

TEST(attempts_are_capped_and_who_is_left_behind_is_named) {
    _cleanup_(world_freep) World *world = given_fleet(2, 4);
    Rollout *rollout = start_rollout(world, world->new, "100%");
    Sandbox *stuck = nth_sandbox(world, 0);

    for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
        require(sandbox_move_is_pending(stuck));
        world_end_move(world, stuck, world->old->digest, "its disk is damaged");
        obey(world, "", NULL);
    }

    assert_int_equal(obey_to_the_end(world, NULL), 0);
    assert_int_equal(rollout->state, ROLLOUT_DONE);
    assert_int_equal(rollout->failures, 1);
    assert_contains(rollout->detail, stuck->name);
    assert_non_null(map_get(&world->fleet.alarms, "rollout 1 left-behind"));
}

TEST(crashes_in_the_last_soak_are_rolled_back_and_started_again) {
    _cleanup_(world_freep) World *world = given_fleet(2, 4);
    Rollout *rollout = start_rollout(world, world->new, "100%");

    obey(world, "", NULL);
    for (size_t i = 0; i < 2; i++)
        world_report(world, nth_sandbox(world, i), SANDBOX_REPORT__STATE__FAILED, HEALTH__NO_PROBE);

    assert_contains(rollout->cause, "crashed");
    obey_to_the_end(world, NULL);
    assert_int_equal(census_count_on(&world->census, world->old->digest), 4);
}

TEST(a_rollout_halts_where_the_way_back_is_revoked) {
    _cleanup_(world_freep) World *world = given_fleet(2, 4);
    Rollout *rollout = start_rollout(world, world->new, "100%");

    forbid(world, world->old);
    obey(world, "it panicked", NULL);

    assert_int_equal(rollout->state, ROLLOUT_HALTED);
    assert_contains(rollout->detail, "the kernel to go back to is revoked");
    assert_refused(rollout_roll_back(&world->fleet, &world->admin, rollout, &failure), -EBUSY, "revoked");
    assert_refused(sandbox_reboot(&world->fleet, &world->admin, nth_sandbox(world, 0), &failure), -EBUSY, "revoked");
    assert_refused(world_create_sandbox(world, NULL, 128, &(Sandbox *){NULL}), -EBUSY, "revoked");
}

TEST(revoking_the_target_takes_a_rollout_back) {
    _cleanup_(world_freep) World *world = given_fleet(2, 4);
    Rollout *rollout = start_rollout(world, world->new, "1");

    obey(world, "", NULL);
    forbid(world, world->new);

    assert_int_equal(obey_to_the_end(world, NULL), 1);
    assert_int_equal(rollout->state, ROLLOUT_ROLLED_BACK);
}

TEST(a_vanished_nodes_slot_is_reused_only_after_its_clearance_and_counts_as_a_failure) {
    _cleanup_(world_freep) World *world = given_fleet(3, 6);
    Rollout *rollout = start_rollout(world, world->new, "1");
    Sandbox *lost = first_moving(world);
    const Node *silent = map_get(&world->fleet.nodes, lost->placement.node_name);
    _cleanup_vector_ Vector cleared = {0};

    world_pass_time(world, SLOT_USEC - 1, silent);
    assert_ptr_equal(first_moving(world), lost);
    assert_contains(rollout->detail, "which is silent");

    world_pass_time(world, 1, silent);
    cleared = slots_list_cleared(silent);
    assert_true(lost->order.is_withdrawn && cleared.count == 0);
    assert_ptr_not_equal(first_moving(world), lost);
    assert_int_equal(rollout->failures, 1);
}

TEST(an_update_that_takes_nodes_down_one_by_one_is_stopped) {
    _cleanup_(world_freep) World *world = given_fleet(5, 10);
    Rollout *rollout = start_rollout(world, world->new, "1");
    Node *first = map_get(&world->fleet.nodes, first_moving(world)->placement.node_name), *second;

    world_pass_time(world, SLOT_USEC, first);
    second = map_get(&world->fleet.nodes, first_moving(world)->placement.node_name);
    world_pass_time(world, SLOT_USEC, second);

    assert_int_equal(rollout->state, ROLLOUT_ROLLING_BACK);
    assert_contains(rollout->cause, "its node fell silent");
}

TEST(a_coordinator_that_hears_nobody_moves_and_blames_nobody) {
    _cleanup_(world_freep) World *world = given_fleet(3, 9);
    Rollout *rollout = start_rollout(world, world->new, "3");
    uint64_t moves = first_moving(world)->order.move;

    world->now.monotonic += USEC_PER_DAY;
    rollouts_advance(&world->fleet, world->now);
    world_pass_time(world, USEC_PER_SEC, map_get(&world->fleet.nodes, "c"));

    assert_int_equal(count_moving(world), 3);
    assert_int_equal(first_moving(world)->order.move, moves);
    assert_int_equal(rollout->failures, 0);
    assert_int_equal(census_count_on(&world->census, world->old->digest), 9);
}

TEST(a_silent_node_holds_up_only_the_end_until_it_is_retired) {
    _cleanup_(world_freep) World *world = given_fleet(2, 10);
    Node *silent = map_get(&world->fleet.nodes, "a");
    Rollout *rollout;

    assert_refused(node_retire(&world->fleet, &world->admin, silent, &failure), -EBUSY, "in touch");
    world_pass_time(world, USEC_PER_MINUTE, silent);
    rollout = start_rollout(world, world->new, "1,50%");
    assert_int_equal(obey_to_the_end(world, silent), 5);
    assert_int_equal(rollout->total, 10);
    assert_contains(rollout->detail, "node a, which is silent");
    assert_string_equal(world->channel->kernel, world->new->digest);

    assert_ok(node_retire(&world->fleet, &world->admin, silent, &failure));
    world_pass_time(world, USEC_PER_SEC, silent);
    assert_int_equal(rollout->state, ROLLOUT_DONE);
    assert_null(map_get(&world->fleet.nodes_by_key, "a"));
}

TEST(a_move_that_hangs_is_named_and_then_withdrawn) {
    _cleanup_(world_freep) World *world = given_fleet(2, 4);
    Rollout *rollout = start_rollout(world, world->new, "1");
    Sandbox *hanging = first_moving(world);

    shared_text_replace(&hanging->reported.detail, "waiting for memory on the node");
    world_pass_time(world, MOVE_PATIENCE_USEC, NULL);
    assert_contains(rollout->detail, "waiting for memory on the node");

    world_pass_time(world, 2 * USEC_PER_MINUTE, NULL);
    assert_true(hanging->order.is_withdrawn);
    assert_contains(rollout->last_failure, "did not move in time: waiting for memory");
}

TEST(once_every_wave_has_soaked_nothing_rolls_the_fleet_back) {
    _cleanup_(world_freep) World *world = given_fleet(2, 8);
    const Node *silent = map_get(&world->fleet.nodes, "a");
    Rollout *rollout;

    world_pass_time(world, USEC_PER_MINUTE, silent);
    rollout = start_rollout(world, world->new, "1");
    obey_to_the_end(world, silent);

    for (size_t i = 1; i < 8; i += 2)
        world_report(world, nth_sandbox(world, i), SANDBOX_REPORT__STATE__FAILED, HEALTH__NO_PROBE);

    assert_int_equal(rollout->state, ROLLOUT_MOVING);
    assert_int_equal(rollout->failures, 0);
}

TEST(an_owner_who_reboots_without_end_keeps_no_slot) {
    _cleanup_(world_freep) World *world = given_fleet(2, 4);
    Rollout *rollout = start_rollout(world, world->new, "1");
    Sandbox *restless = first_moving(world);

    for (int i = 0; i < 10; i++) {
        world_end_move(world, restless, restless->order.kernel, "");
        assert_ok(sandbox_reboot(&world->fleet, &world->admin, restless, &failure));
        MAP_FOREACH(Sandbox, other, &world->fleet.sandboxes)
            if (other != restless && sandbox_move_is_pending(other))
                world_end_move(world, other, other->order.kernel, "");
        world_pass_time(world, SOAK_USEC, NULL);
    }

    assert_int_equal(rollout->state, ROLLOUT_DONE);
}

TEST(sandboxes_that_are_made_on_the_new_kernel_count_once_for_each_owner) {
    _cleanup_(world_freep) World *world = given_fleet(2, 4);
    Rollout *rollout = start_rollout(world, world->new, "1");

    obey(world, "", NULL);
    world_pass_time(world, SOAK_USEC, NULL);
    for (int i = 0; i < 4; i++) {
        Sandbox *sandbox = NULL;
        Profile profile;

        assert_int_equal(rollout->state, ROLLOUT_MOVING);
        assert_ok(world_create_sandbox(world, NULL, 128, &sandbox));
        profile = *sandbox->settings.profile;
        profile.owner = i < 3 ? "one" : "another";
        sandbox_set_profile(&world->fleet, sandbox, &profile);
        world_report(world, sandbox, SANDBOX_REPORT__STATE__FAILED, HEALTH__NO_PROBE);
    }

    assert_int_equal(rollout->state, ROLLOUT_ROLLING_BACK);
}

TEST(a_new_sandboxs_crash_counts_while_the_clock_is_behind_the_rollouts_start) {
    _cleanup_(world_freep) World *world = given_fleet(2, 4);
    Rollout *rollout = start_rollout(world, world->new, "1");
    Sandbox *sandbox = NULL;

    obey(world, "", NULL);
    world_pass_time(world, SOAK_USEC, NULL);
    world->now.realtime -= USEC_PER_DAY;

    assert_ok(world_create_sandbox(world, NULL, 128, &sandbox));
    world_report(world, sandbox, SANDBOX_REPORT__STATE__FAILED, HEALTH__NO_PROBE);

    assert_int_equal(rollout->failures, 1);
}

/* The first `count` sandboxes are one owner's, and each of the rest has an owner of its own. */
static World *given_owners(size_t count, size_t total) {
    World *world = given_fleet(2, total);

    for (size_t i = 0; i < total; i++) {
        Profile profile = *nth_sandbox(world, i)->settings.profile;

        profile.owner = i < count ? "careless" : nth_sandbox(world, i)->name;
        sandbox_set_profile(&world->fleet, nth_sandbox(world, i), &profile);
    }
    report_all(world, HEALTH__HEALTHY);
    return world;
}

/* Only the careless owner's probes fail on the new kernel, unless it `is_bad`. */
static Rollout *roll_out_with_probes(World *world, bool is_bad) {
    Rollout *rollout = start_rollout(world, world->new, "1,50%,100%");

    for (int round = 0; round < 50 && rollout->state == ROLLOUT_MOVING; round++) {
        if (count_moving(world) == 0)
            world_pass_time(world, SOAK_USEC, NULL);
        else if (is_bad || streq(first_moving(world)->settings.profile->owner, "careless"))
            arrive(world, HEALTH__UNHEALTHY);
        else
            arrive(world, HEALTH__HEALTHY);
    }
    return rollout;
}

TEST(one_owners_failures_undo_no_fix_for_the_others) {
    _cleanup_(world_freep) World *world = given_owners(8, 12);

    assert_int_equal(roll_out_with_probes(world, false)->state, ROLLOUT_DONE);
    for (size_t i = 8; i < 12; i++)
        assert_string_equal(nth_sandbox(world, i)->reported.kernel, world->new->digest);
}

TEST(a_bad_kernel_is_rolled_back_however_the_fleet_is_shared) {
    static const size_t shares[] = {0, 8, 11, 12};

    ARRAY_FOREACH(share, shares, ELEMENTSOF(shares)) {
        _cleanup_(world_freep) World *world = given_owners(*share, 12);

        assert_int_equal(roll_out_with_probes(world, true)->state, ROLLOUT_ROLLING_BACK);
    }
}

TEST(a_group_with_a_broken_member_is_spared_and_named) {
    _cleanup_(world_freep) World *world = given_fleet(2, 4);
    Rollout *rollout = given_draft(world->new, "1");

    report_all(world, HEALTH__HEALTHY);
    for (size_t i = 0; i < 2; i++)
        shared_text_replace(&nth_sandbox(world, i)->settings.labels, "{\"app\":\"db\"}");
    string_replace(&rollout->group_label, "app");
    start_draft(world, rollout);
    assert_ptr_equal(arrive(world, HEALTH__UNHEALTHY), nth_sandbox(world, 0));

    for (int i = 0; i < 2; i++) {
        arrive(world, HEALTH__HEALTHY);
        world_pass_time(world, SOAK_USEC, NULL);
    }

    assert_int_equal(rollout->state, ROLLOUT_DONE);
    assert_string_equal(nth_sandbox(world, 1)->reported.kernel, world->old->digest);
    assert_contains(rollout->detail, "another of its group has failed");
}
