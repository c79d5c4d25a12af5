/* Waves, caps, windows, and steering. */
#include "coordinator/fleet/amendment.h"
#include "coordinator/fleet/settings.h"
#include "coordinator/fleet/spec.h"
#include "coordinator/rollout/forecast.h"
#include "coordinator/rollout/windows.h"
#include "lib/base/shared-text.h"
#include "tests/shortcuts.h"
#include "tests/unit/coordinator/rolling.h"

#define WAVES "1,10%,50%,100%"

TEST(waves_grow_and_each_soaks_before_the_next) {
    static const size_t sizes[] = {1, 3, 16, 20};
    _cleanup_(world_freep) World *world = given_fleet(2, 40);
    Rollout *rollout = start_rollout(world, world->new, WAVES);

    ARRAY_FOREACH(size, sizes, ELEMENTSOF(sizes)) {
        assert_int_equal(obey(world, "", NULL), *size);
        world_pass_time(world, SOAK_USEC / 2, NULL);
        assert_int_equal(obey(world, "", NULL), 0);
        assert_contains(rollout->detail, "soaking until");
        assert_string_equal(world->channel->kernel, world->old->digest);
        world_pass_time(world, SOAK_USEC / 2, NULL);
    }

    assert_int_equal(rollout->state, ROLLOUT_DONE);
    assert_string_equal(world->channel->kernel, world->new->digest);
}

TEST(a_wave_is_spread_over_the_nodes_and_takes_the_idle_first) {
    _cleanup_(world_freep) World *world = given_fleet(3, 9);

    for (size_t i = 0; i < 3; i++)
        nth_sandbox(world, i)->reported.is_busy = true;
    assert_ok(sandbox_hold(&world->fleet, &world->admin, nth_sandbox(world, 3), USEC_PER_DAY, &failure));

    start_rollout(world, world->new, "3");

    for (size_t i = 0; i < 9; i++)
        assert_int_equal(nth_sandbox(world, i)->progress.has_slot, i >= 4 && i <= 6);
}

TEST(each_cap_limits_how_many_move_at_once) {
    static const struct {
        const char *fleet, *label;
        uint64_t node, moving;
    } cases[] = {{"25%", "", 99, 3}, {"1%", "", 99, 1}, {"5", "", 99, 5}, {"100%", "", 2, 4}, {"100%", "team", 99, 5}};

    ARRAY_FOREACH(each, cases, ELEMENTSOF(cases)) {
        _cleanup_(world_freep) World *world = given_fleet(2, 12);
        Rollout *draft = given_draft(world->new, "100%");

        for (size_t i = 0; i < 9; i++)
            shared_text_replace(&nth_sandbox(world, i)->settings.labels,
                                i < 5 ? "{\"team\":\"x\"}" : "{\"team\":\"y\"}");
        string_replace(&draft->max_unavailable, each->fleet);
        string_replace(&draft->group_label, each->label);
        draft->max_per_node = each->node;
        start_draft(world, draft);
        world_pass_time(world, USEC_PER_SEC, NULL);

        assert_int_equal(count_moving(world), each->moving);
        assert_int_equal(obey_to_the_end(world, NULL), 12);
    }
}

TEST(the_caps_count_the_moves_of_every_channel) {
    _cleanup_(world_freep) World *world = given_fleet(1, 4);
    Rollout *second = given_draft(world->new, "100%");

    assert_ok(channel_create(&world->fleet, &world->admin, "other", world->old->digest, &(Channel *){NULL}, &failure));
    assert_ok(sandbox_amend(&world->fleet, &world->admin, nth_sandbox(world, 0),
                            &(SandboxAmendment){.channel = "other", .lifetime_usec = LIFETIME_UNCHANGED}, &failure));
    start_rollout(world, world->new, "100%");
    string_replace(&second->channel, "other");
    second->max_per_node = 3;

    assert_contains(start_draft(world, second)->detail, "waiting for a slot");
    assert_int_equal(obey_to_the_end(world, NULL), 4);
}

static void assert_opens(const char *window, const char *now, const char *expected) {
    assert_string_equal(FORMAT_TIME(windows_next_open(window, given_time(now))), expected);
}

TEST(a_window_follows_its_zone_through_summer_time) {
    assert_opens("Mon-Fri 22:00-04:00 Europe/Berlin", "2026-01-05T12:00:30Z", "2026-01-05T21:00:00Z");
    assert_opens("Mon-Fri 22:00-04:00 Europe/Berlin", "2026-07-06T12:00:00Z", "2026-07-06T20:00:00Z");
    assert_opens("Mon-Fri 22:00-04:00 Europe/Berlin", "2026-01-10T02:59:59Z", "2026-01-10T02:59:59Z");
    assert_opens("Mon-Fri 22:00-04:00 Europe/Berlin", "2026-01-10T03:00:00Z", "2026-01-12T21:00:00Z");
    assert_opens("sun 02:00-02:30 Europe/Berlin", "2026-03-28T00:00:00Z", "2026-04-05T00:00:00Z");
    assert_opens("Saturday, Sunday 0:00-24:00 Asia/Kolkata; 20:00-21:00", "2026-01-02T00:00:00Z",
                 "2026-01-02T18:30:00Z");
    assert_opens("Fri-Mon 09:00-10:00", "2026-01-04T11:00:00Z", "2026-01-05T09:00:00Z");
}

TEST(a_bad_window_is_refused) {
    static const char *const bad[] = {"",
                                      "Mon",
                                      "9-17",
                                      "Mo 09:00-17:00",
                                      "09:00-25:00",
                                      "09:60-10:00",
                                      "09:00-10:00 Mars/Olympus",
                                      "09:00-10:00 /etc/localtime",
                                      "09:00-10:00 ABC3",
                                      "09:00-10:00 UTC x"};

    ARRAY_FOREACH(text, bad, ELEMENTSOF(bad))
        assert_refused(windows_join(&(Vector){(void **)text, 1}, &(char *){NULL}, &failure), -EINVAL, "such as");
}

TEST(moves_wait_for_the_window_unless_it_is_an_emergency) {
    _cleanup_(world_freep) World *world = given_fleet(2, 4);
    Rollout *patient = given_draft(world->new, "1"), *urgent = given_draft(world->new, "2");

    string_replace(&patient->windows, "03:00-03:30");
    assert_string_equal(start_draft(world, patient)->detail,
                        "waiting for the maintenance window at 2026-01-01T03:00:00Z");
    world_pass_time(world, 3 * USEC_PER_HOUR, NULL);
    assert_int_equal(obey(world, "", NULL), 1);
    world_pass_time(world, SOAK_USEC, NULL);
    assert_contains(patient->detail, "2026-01-02T03:00:00Z");

    string_replace(&urgent->windows, "03:00-03:30");
    urgent->is_emergency = true;
    start_draft(world, urgent);
    assert_int_equal(first_moving(world)->order.drain_usec, EMERGENCY_DRAIN_USEC);
    assert_int_equal(obey(world, "", NULL), 1);
    world_pass_time(world, EMERGENCY_SOAK_USEC, NULL);
    assert_int_equal(obey(world, "", NULL), 2);
}

TEST(a_forecast_counts_rounds_soaks_and_windows_and_changes_nothing) {
    _cleanup_(world_freep) World *world = given_fleet(2, 20);
    _cleanup_(rollout_freep) Rollout *draft = given_draft(world->new, "1,50%");
    Forecast forecast;

    draft->max_per_node = 2;
    string_replace(&draft->windows, "01:00-09:00");
    assert_ok(rollout_prepare(&world->fleet, draft, &failure));

    forecast = rollout_forecast(&world->fleet, draft, world->now);

    assert_int_equal(forecast.wave_count, 3);
    assert_int_equal(forecast.waves[1].sandboxes, 9);
    assert_int_equal(forecast.expected_usec, USEC_PER_HOUR + 2 * SOAK_USEC + (1 + 3 + 3) * ASSUMED_MOVE_USEC);
    assert_int_equal(forecast.longest_usec, forecast.expected_usec + 7 * USEC_PER_MINUTE);
    assert_int_equal(count_moving(world) + world->fleet.rollouts.count, 0);
}

TEST(a_kernel_that_most_nodes_refuse_moves_nobody) {
    _cleanup_(world_freep) World *world = given_fleet(1, 10);

    world_report_kernel(world, map_get(&world->fleet.nodes, "a"), world->new, KERNEL_REPORT__STATE__REFUSED);

    assert_string_equal(start_rollout(world, world->new, WAVES)->detail, "node a refused it");
    assert_null(world->channel->rollout);
    assert_int_equal(obey(world, "", NULL), 0);
}

TEST(one_node_that_refuses_a_kernel_holds_up_only_its_own) {
    _cleanup_(world_freep) World *world = given_fleet(3, 9);
    Rollout *rollout;

    world_report_kernel(world, map_get(&world->fleet.nodes, "b"), world->new, KERNEL_REPORT__STATE__REFUSED);
    rollout = start_rollout(world, world->new, WAVES);

    assert_int_equal(obey_to_the_end(world, NULL), 6);
    assert_string_equal(rollout->detail, "waiting for node b, which refused it");
}

TEST(new_sandboxes_boot_the_target_only_after_the_canary_has_passed) {
    _cleanup_(world_freep) World *world = given_fleet(2, 4);
    Sandbox *early = NULL, *late = NULL;

    start_rollout(world, world->new, "1");
    obey(world, "", NULL);
    assert_ok(world_create_sandbox(world, NULL, 128, &early));
    assert_string_equal(early->order.kernel, world->old->digest);

    world_pass_time(world, SOAK_USEC, NULL);
    assert_ok(world_create_sandbox(world, NULL, 128, &late));
    assert_string_equal(late->order.kernel, world->new->digest);
}

TEST(a_rollout_is_done_only_once_a_stop_is_seen_and_leaves_that_sandbox_to_its_next_boot) {
    _cleanup_(world_freep) World *world = given_fleet(2, 2);
    Sandbox *stopped = nth_sandbox(world, 0);
    Rollout *rollout;

    assert_ok(sandbox_stop(&world->fleet, &world->admin, stopped, &failure));
    rollout = start_rollout(world, world->new, "100%");
    assert_int_equal(obey_to_the_end(world, NULL), 1);
    assert_contains(rollout->detail, "is being stopped");

    world_report(world, stopped, SANDBOX_REPORT__STATE__STOPPED, HEALTH__NO_PROBE);
    assert_int_equal(rollout->state, ROLLOUT_DONE);
    assert_ok(sandbox_start(&world->fleet, &world->admin, stopped, &failure));
    assert_string_equal(stopped->order.kernel, world->new->digest);
}

TEST(a_later_rollout_takes_over_and_withdraws_what_has_not_begun) {
    _cleanup_(world_freep) World *world = given_fleet(2, 4);
    Rollout *first = start_rollout(world, world->new, "50%"), *second = given_draft(world->old, "100%");

    assert_int_equal(obey(world, "", NULL), 2);
    world_pass_time(world, SOAK_USEC, NULL);
    second->may_reopen = true;
    start_draft(world, second);

    assert_int_equal(obey_to_the_end(world, NULL), 2);
    assert_int_equal(first->state, ROLLOUT_SUPERSEDED);
    assert_int_equal(second->state, ROLLOUT_DONE);
}

TEST(after_a_long_pause_a_rollout_goes_on_from_what_is_reported) {
    _cleanup_(world_freep) World *world = given_fleet(2, 6);
    Rollout *rollout = start_rollout(world, world->new, "2");

    assert_ok(rollout_pause(&world->fleet, &world->admin, rollout, &failure));
    assert_int_equal(obey_to_the_end(world, NULL), 2);
    world_pass_time(world, 90 * USEC_PER_DAY, NULL);
    assert_contains(rollout->detail, "refit rollout resume");

    assert_ok(rollout_resume(&world->fleet, &world->admin, rollout, &failure));
    assert_int_equal(obey_to_the_end(world, NULL), 4);
    assert_int_equal(rollout->state, ROLLOUT_DONE);
    assert_int_equal(rollout->failures, 0);
}

TEST(a_jump_of_the_calendar_neither_ends_nor_stretches_a_soak) {
    _cleanup_(world_freep) World *world = given_fleet(2, 4);

    start_rollout(world, world->new, "1");
    obey(world, "", NULL);
    world->now.realtime += USEC_PER_DAY;
    world_pass_time(world, SOAK_USEC / 2, NULL);
    assert_int_equal(count_moving(world), 0);

    world->now.realtime -= 9 * USEC_PER_DAY;
    world_pass_time(world, SOAK_USEC / 2, NULL);
    assert_int_equal(count_moving(world), 3);
}

TEST(a_sandbox_that_was_left_to_expire_is_moved_after_all_if_the_calendar_goes_back) {
    _cleanup_(world_freep) World *world = given_fleet(1, 1);
    Sandbox *sandbox = nth_sandbox(world, 0);

    sandbox_set_lifetime(sandbox, 10 * USEC_PER_SEC, world->now.realtime);
    start_rollout(world, world->new, "100%");
    world_pass_time(world, USEC_PER_SEC, NULL);
    assert_int_equal(count_moving(world), 0);

    world->now.realtime -= USEC_PER_DAY;
    world_pass_time(world, USEC_PER_SEC, NULL);
    assert_int_equal(count_moving(world), 1);
}

TEST(a_rollout_that_is_done_can_be_rolled_back_and_its_kernel_is_remembered) {
    _cleanup_(world_freep) World *world = given_fleet(2, 4);
    Rollout *rollout = start_rollout(world, world->new, WAVES);

    obey_to_the_end(world, NULL);
    assert_null(rollout_that_condemned(&world->fleet, world->new->digest));
    assert_ok(rollout_roll_back(&world->fleet, &world->admin, rollout, &failure));

    assert_string_equal(channel_boot_kernel(world->channel), world->old->digest);
    assert_int_equal(obey_to_the_end(world, NULL), 4);
    assert_int_equal(rollout->state, ROLLOUT_ROLLED_BACK);
    assert_ptr_equal(rollout_that_condemned(&world->fleet, world->new->digest), rollout);
    assert_non_null(map_get(&world->fleet.alarms, "rollout 1 rolled-back"));
}

TEST(waves_must_grow) {
    static const char *const bad[] = {"", "0", "1,1", "50%,10%", "101%", "1,,2", "a", "-1"};
    Waves waves;

    assert_ok(waves_parse("1, 5, 50%", &waves, &failure));
    assert_int_equal(waves.count, 4);

    ARRAY_FOREACH(text, bad, ELEMENTSOF(bad))
        assert_refused(waves_parse(*text, &waves, &failure), -EINVAL, "growing");
}

TEST(after_an_abort_neither_a_reboot_nor_a_start_undoes_the_fix) {
    _cleanup_(world_freep) World *world = given_fleet(2, 4);
    Rollout *rollout = start_rollout(world, world->new, "1");
    Sandbox *ahead = first_moving(world);

    obey(world, "", NULL);
    assert_ok(rollout_abort(&world->fleet, &world->admin, rollout, &failure));
    assert_ok(sandbox_stop(&world->fleet, &world->admin, ahead, &failure));
    world_report(world, ahead, SANDBOX_REPORT__STATE__STOPPED, HEALTH__NO_PROBE);
    assert_ok(sandbox_start(&world->fleet, &world->admin, ahead, &failure));
    assert_string_equal(ahead->order.kernel, world->new->digest);

    assert_ok(rollout_roll_back(&world->fleet, &world->admin, rollout, &failure));
    assert_ok(sandbox_reboot(&world->fleet, &world->admin, ahead, &failure));
    assert_string_equal(ahead->order.kernel, world->old->digest);
}

TEST(a_rollback_takes_each_sandbox_to_the_kernel_that_it_came_from) {
    _cleanup_(world_freep) World *world = given_fleet(1, 2);
    const Kernel *newest = world_add_kernel(world, "6.1.3");
    Rollout *second;

    start_rollout(world, world->new, "100%");
    obey(world, "", NULL);
    world_report_kernel(world, map_get(&world->fleet.nodes, "a"), newest, KERNEL_REPORT__STATE__READY);
    second = start_rollout(world, newest, "1");
    obey(world, "", NULL);

    assert_ok(rollout_roll_back(&world->fleet, &world->admin, second, &failure));

    assert_int_equal(obey_to_the_end(world, NULL), 1);
    assert_int_equal(census_count_on(&world->census, world->new->digest), 2);
}

TEST(an_emergency_shortens_the_drains_that_it_inherits) {
    _cleanup_(world_freep) World *world = given_fleet(2, 4);
    Rollout *urgent = given_draft(world->new, "1");

    start_rollout(world, world->new, "1");
    urgent->is_emergency = true;
    start_draft(world, urgent);

    assert_int_equal(first_moving(world)->order.drain_usec, EMERGENCY_DRAIN_USEC);
}

TEST(an_order_that_its_node_would_not_understand_holds_up_one_sandbox) {
    _cleanup_(world_freep) World *world = given_fleet(1, 2);
    const ProtobufCFieldDescriptor *held =
        protobuf_c_message_descriptor_get_field_by_name(&sandbox_spec__descriptor, "held");
    Sandbox *plain = nth_sandbox(world, 0), *newer = nth_sandbox(world, 1);
    Node *node = newer->placement.node;
    Rollout *rollout;

    node->known_fields = order_support_own().fields & ~(UINT64_C(1) << held->id);
    node->known_goals = order_support_own().goals;
    assert_ok(sandbox_hold(&world->fleet, &world->admin, newer, 365 * USEC_PER_DAY, &failure));
    assert_null(sandbox_find_unsupported(plain));
    assert_contains(sandbox_find_unsupported(newer), "held");
    assert_false(sandbox_spec(newer).held);

    rollout = start_rollout(world, world->new, "100%");
    assert_int_equal(obey_to_the_end(world, NULL), 1);

    assert_string_equal(plain->reported.kernel, world->new->digest);
    assert_string_equal(sandbox_spec(newer).kernel, world->old->digest);
    assert_int_equal(rollout->left_behind, 1);
    assert_contains(rollout->detail, "too old");
}
