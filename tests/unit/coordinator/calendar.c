/* What is told apart by its date, when the calendar has gone back. */
#include "coordinator/incident/quarantine.h"
#include "coordinator/incident/recovery.h"
#include "tests/unit/coordinator/rolling.h"

TEST(a_restore_on_a_host_whose_clock_is_behind_runs_no_removed_sandbox_again) {
    _cleanup_(world_freep) World *world = given_fleet(1, 1);
    Sandbox *sandbox = nth_sandbox(world, 0);
    Report nothing = REPORT__INIT;

    world->now.realtime -= USEC_PER_HOUR;
    recovery_begin(&world->fleet, "yesterday", NULL);
    recovery_take_report(&world->fleet, sandbox->placement.node, &nothing, true, world->now.realtime);

    assert_int_equal(sandbox->order.goal, SANDBOX_SPEC__GOAL__STOPPED);
}

TEST(such_a_restore_is_dated_after_the_last_change_of_a_policy) {
    _cleanup_(world_freep) World *world = given_fleet(1, 1);
    StoredPolicy *policy = record_new(RECORD_POLICY);

    policy->applied_usec = world->now.realtime + USEC_PER_HOUR;
    fleet_add(&world->fleet, RECORD_POLICY, policy);
    recovery_begin(&world->fleet, "yesterday", NULL);

    assert_true(nth_sandbox(world, 0)->placement.node->restored_usec > policy->applied_usec);
}

TEST(no_earlier_join_token_lets_a_quarantined_node_back_though_the_clock_was_set_back) {
    _cleanup_(world_freep) World *world = world_new();
    Node *node = world_add_node(world, "taken", 1, 1000);
    Caller earlier = world_add_join_token(world, 1), later;
    Incident *incident = record_new(RECORD_INCIDENT);

    incident->id = 1;
    fleet_add(&world->fleet, RECORD_INCIDENT, incident);
    world->now.realtime -= USEC_PER_MINUTE;
    quarantine_node(&world->fleet, node,
                    &(Response){.incident = incident, .actor = "admin", .reason = "", .now = world->now.realtime});
    later = world_add_join_token(world, 1);

    assert_int_equal(world_join(world, &earlier, "taken", "new key", "new token", &node), -EACCES);
    assert_ok(world_join(world, &later, "taken", "new key", "new token", &node));
}
