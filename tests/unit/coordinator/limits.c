#include "coordinator/access/tokens.h"
#include "coordinator/fleet/reports.h"
#include "coordinator/fleet/traffic.h"
#include "coordinator/journal/alarms.h"
#include "coordinator/journal/events.h"
#include "coordinator/kernels/kernels.h"
#include "lib/base/digest.h"
#include "lib/bundle/revocation.h"
#include "lib/link/link.h"
#include "tests/shortcuts.h"
#include "tests/unit/coordinator/world.h"
#include "tests/unit/test.h"

TEST(a_node_takes_only_so_many_sandboxes) {
    _cleanup_(world_freep) World *world = world_new();
    Sandbox *sandbox;

    world->owner = world->admin;
    world_add_node(world, "large", 100000, 100000000);
    for (int i = 0; i < NODE_SANDBOXES_MAX; i++)
        assert_ok(world_create_sandbox(world, NULL, 128, &sandbox));

    assert_refused(world_create_sandbox(world, NULL, 128, &sandbox), -EBUSY, "at the limit of sandboxes");
}

TEST(a_fleet_has_only_so_many_tokens) {
    _cleanup_(world_freep) World *world = world_new();
    _cleanup_free_ char *text = NULL;
    Token *token;

    for (int i = 1; i < TOKENS_MAX; i++) {
        token = record_new(RECORD_TOKEN);
        string_replace(&token->hash, id_random().hex);
        fleet_add(&world->fleet, RECORD_TOKEN, token);
    }

    assert_ok(token_create(&world->fleet, &world->admin, &(Pin){0},
                           &(TokenRequest){.name = "last", .role = ROLE_VIEWER}, &token, &text, &failure));
    assert_refused(token_create(&world->fleet, &world->admin, &(Pin){0},
                                &(TokenRequest){.name = "extra", .role = ROLE_VIEWER}, &token, &text, &failure),
                   -EBUSY, "tokens, which is the limit");
}

TEST(only_so_many_kernels_are_revoked) {
    _cleanup_(world_freep) World *world = world_new();

    for (int i = 0; i < REVOCATIONS_MAX; i++)
        assert_ok(revoke_kernel(&world->fleet, &world->admin, world_add_kernel(world, id_random().hex), &failure));

    assert_refused(revoke_kernel(&world->fleet, &world->admin, world->new, &failure), -EBUSY,
                   "revoked, which is the limit");
}

TEST(the_quietest_alarm_makes_way) {
    _cleanup_(world_freep) World *world = world_new();

    for (usec_t now = 1; now <= ALARMS_MAX + 1; now++)
        alarm_raise(&world->fleet, ALARM_AUTOPILOT_FAILED, id_random().hex, "", now);

    assert_int_equal(world->fleet.alarms.count, ALARMS_MAX);
    MAP_FOREACH(const Alarm, alarm, &world->fleet.alarms)
        require(alarm->last_usec > 1);
}

TEST(the_oldest_events_make_way) {
    _cleanup_(world_freep) World *world = world_new();
    const size_t added = EVENTS_KEPT + EVENTS_KEPT / 10;

    for (size_t i = 0; i < added; i++)
        event_add(&world->fleet, &(Event){.kind = EVENT_ALARM, .subject = "a", .detail = "b"}, 1);

    assert_in_range(world->fleet.events.count, EVENTS_KEPT, EVENTS_KEPT + EVENTS_KEPT / 50);
    assert_int_equal(events_last_id(&world->fleet), added);
}

static void report_ports(World *world, const Node *node, const Sandbox *sandbox, uint32_t count) {
    TrafficLine line = TRAFFIC_LINE__INIT, *lines[] = {&line};
    Traffic traffic = TRAFFIC__INIT;

    line.host = line.rule = "example.com";
    traffic.sandbox = (char *)sandbox->id;
    traffic.lines = lines;
    traffic.n_lines = ELEMENTSOF(lines);
    for (line.port = 1; line.port <= count; line.port++)
        assert_ok(traffic_take(&world->fleet, node, &traffic, true, line.port, &failure));
}

TEST(the_oldest_lines_of_the_traffic_log_make_way) {
    _cleanup_(world_freep) World *world = world_new();
    const Node *node = world_add_node(world, "large", 100000, 100000000);
    Sandbox *sandbox = NULL;

    assert_ok(world_create_sandbox(world, NULL, 128, &sandbox));
    report_ports(world, node, sandbox, TRAFFIC_PER_SANDBOX_MAX + 1);
    assert_in_range(world->fleet.traffic.count, TRAFFIC_PER_SANDBOX_MAX / 2, TRAFFIC_PER_SANDBOX_MAX);
    MAP_FOREACH(const TrafficEntry, entry, &world->fleet.traffic)
        require(entry->port > 1);

    for (int i = 0; i < TRAFFIC_IN_ALL_MAX / TRAFFIC_PER_SANDBOX_MAX; i++) {
        assert_ok(world_create_sandbox(world, NULL, 128, &sandbox));
        report_ports(world, node, sandbox, TRAFFIC_PER_SANDBOX_MAX);
    }
    assert_in_range(world->fleet.traffic.count, TRAFFIC_IN_ALL_MAX / 2, TRAFFIC_IN_ALL_MAX);
}

TEST(a_node_that_invents_vmms_adds_only_so_much_to_the_history) {
    _cleanup_(world_freep) World *world = world_new();
    SandboxReport report = SANDBOX_REPORT__INIT;
    Sandbox *sandbox = NULL;

    world_add_node(world, "liar", 8, 1000);
    assert_ok(world_create_sandbox(world, NULL, 128, &sandbox));
    report.state = SANDBOX_REPORT__STATE__RUNNING;
    report.kernel = world->old->digest;
    for (int i = 0; i < 3 * NODE_COHORTS_MAX; i++) {
        Id invention = id_random();

        report.vmm = invention.hex;
        sandbox_take_report(&world->fleet, sandbox, &report, 1);
    }

    assert_int_equal(world->census.cohorts.count, NODE_COHORTS_MAX + 1);
    assert_int_equal(census_count_on(&world->census, world->old->digest), 1);
}
