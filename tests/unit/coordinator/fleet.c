#include "coordinator/access/tokens.h"
#include "coordinator/fleet/expiry.h"
#include "coordinator/fleet/node-reports.h"
#include "coordinator/fleet/nodes.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/fleet/settings.h"
#include "coordinator/model/marks.h"
#include "tests/unit/coordinator/world.h"
#include "tests/unit/test.h"

TEST(sandboxes_go_where_most_is_left) {
    _cleanup_(world_freep) World *world = world_new();
    Node *small = world_add_node(world, "small", 64, 1000), *large = world_add_node(world, "large", 64, 3000);
    Sandbox *sandbox;

    for (int i = 0; i < 8; i++)
        assert_ok(world_create_sandbox(world, NULL, 250, &sandbox));

    assert_int_equal(small->sandboxes.count, 2);
    assert_int_equal(large->sandboxes.count, 6);
}

static void add_nodes(World *world, size_t count, uint64_t memory_mib) {
    for (size_t i = 0; i < count; i++)
        world_add_node(world, id_random().hex, 64, memory_mib);
}

TEST(a_large_fleet_fills_evenly_and_to_its_last_place) {
    _cleanup_(world_freep) World *world = world_new();
    Sandbox *sandbox;

    add_nodes(world, 200, 1000);
    for (int i = 0; i < 800; i++)
        assert_ok(world_create_sandbox(world, NULL, 125, &sandbox));
    MAP_FOREACH(const Node, node, &world->fleet.nodes)
        assert_in_range(node->sandboxes.count, 3, 5);

    for (int i = 0; i < 800; i++)
        assert_ok(world_create_sandbox(world, NULL, 125, &sandbox));
    assert_refused(world_create_sandbox(world, NULL, 125, &sandbox), -EBUSY, "short of memory");
}

static size_t count_expired(World *world, usec_t after) {
    size_t count = 0;

    sandboxes_expire(&world->fleet, world->now.realtime + after);
    MAP_FOREACH(const Sandbox, sandbox, &world->fleet.sandboxes)
        count += sandbox->order.goal == SANDBOX_SPEC__GOAL__REMOVED;
    return count;
}

/* The nodes join after a look that found nothing to wait for. */
TEST(many_sandboxes_expire_on_time_and_a_share_at_once) {
    _cleanup_(world_freep) World *world = world_new();
    Sandbox *sandbox;

    assert_int_equal(count_expired(world, 0), 0);
    add_nodes(world, 20, 10000);
    for (int i = 0; i < 800; i++) {
        assert_ok(world_create_sandbox(world, NULL, 128, &sandbox));
        sandbox_set_lifetime(sandbox, i < 400 ? USEC_PER_MINUTE : USEC_PER_HOUR, world->now.realtime);
        fleet_save(&world->fleet, RECORD_SANDBOX, sandbox);
    }

    assert_int_equal(count_expired(world, 59 * USEC_PER_SEC), 0);
    assert_in_range(count_expired(world, USEC_PER_MINUTE), 1, 399);
    assert_int_equal(count_expired(world, USEC_PER_MINUTE), 400);
    assert_int_equal(count_expired(world, 59 * USEC_PER_MINUTE), 400);
    assert_in_range(count_expired(world, USEC_PER_HOUR), 401, 799);
    assert_int_equal(count_expired(world, USEC_PER_HOUR), 800);
}

TEST(labels_have_the_marks_of_each_of_their_pairs) {
    uint64_t marks = marks_of("{\"a\":\"x\\\\\",\"b\":\"\\\",\\\"\",\"c\":\"\"}");

    assert_int_equal(marks,
                     marks_of("{\"a\":\"x\\\\\"}") | marks_of("{\"b\":\"\\\",\\\"\"}") | marks_of("{\"c\":\"\"}"));
    assert_int_not_equal(marks | marks_of("{\"a\":\"y\"}"), marks);
    assert_int_equal(marks_of("{}") | marks_of(""), 0);
}

TEST(a_sandbox_that_fits_nowhere_is_told_what_is_short) {
    _cleanup_(world_freep) World *world = world_new();
    Sandbox *sandbox;

    world->owner = world->admin;
    assert_refused(world_create_sandbox(world, NULL, 128, &sandbox), -EBUSY, "no node has joined");

    world_add_node(world, "one-cpu", 1, 1000);
    world_add_node(world, "little-memory", 8, 100);
    world_pass_time(world, USEC_PER_MINUTE, world_add_node(world, "away", 8, 1000));
    assert_ok(world_create_sandbox(world, NULL, 128, &sandbox));

    assert_refused(world_create_sandbox(world, NULL, 128, &sandbox), -EBUSY,
                   "1 is not in touch, 1 is short of memory, 1 is short of CPUs");
    assert_int_equal(world->fleet.sandboxes.count, 1);
}

TEST(asking_twice_for_a_sandbox_makes_one) {
    _cleanup_(world_freep) World *world = world_new();
    Sandbox *first, *second;

    world_add_node(world, "node", 8, 1000);

    assert_int_equal(world_create_sandbox(world, "a", 128, &first), 1);
    assert_int_equal(world_create_sandbox(world, "a", 128, &second), 0);
    assert_ptr_equal(first, second);
    assert_int_equal(world_create_sandbox(world, "a", 256, &second), -EEXIST);
}

static int report_state(World *world, Node *node, Sandbox *sandbox, SandboxReport__State state) {
    SandboxReport about = SANDBOX_REPORT__INIT, *list[] = {&about};
    Report report = REPORT__INIT;

    about.id = sandbox->id;
    about.state = state;
    report.sandboxes = list;
    report.n_sandboxes = 1;
    return node_take_report(&world->fleet, node, &report, world->now.realtime, &failure);
}

TEST(a_node_is_believed_only_about_its_own_sandboxes) {
    _cleanup_(world_freep) World *world = world_new();
    Node *home = world_add_node(world, "home", 8, 1000), *other = world_add_node(world, "other", 8, 1);
    Sandbox *sandbox = NULL;

    assert_ok(world_create_sandbox(world, "a", 128, &sandbox));
    assert_ok(sandbox_remove(&world->fleet, &world->admin, sandbox, &failure));

    assert_ok(report_state(world, other, sandbox, SANDBOX_REPORT__STATE__REMOVED));
    assert_refused(report_state(world, home, sandbox, 99), -EBADMSG, "out of bounds");
    assert_refused(report_state(world, home, sandbox, SANDBOX_REPORT__STATE__RUNNING), -EBADMSG, "never published");
    assert_int_equal(home->memory_mib_used, 128);

    assert_ok(report_state(world, home, sandbox, SANDBOX_REPORT__STATE__REMOVED));
    assert_int_equal(world->fleet.sandboxes.count, 0);
    assert_int_equal(home->memory_mib_used, 0);
}

TEST(a_join_can_be_repeated_but_not_shared) {
    _cleanup_(world_freep) World *world = world_new();
    Caller joiner = world_add_join_token(world, 2);
    Node *node;

    assert_ok(world_join(world, &joiner, "a", "key", "hash", &node));
    assert_ok(world_join(world, &joiner, "a", "key", "hash", &node));
    assert_refused(world_join(world, &joiner, "a", "k2", "h2", &node), -EEXIST, "name");
    assert_refused(world_join(world, &joiner, "b", "key", "h2", &node), -EEXIST, "clone");
    assert_ok(world_join(world, &joiner, "b", "k2", "h2", &node));
    assert_refused(world_join(world, &joiner, "c", "k3", "h3", &node), -EACCES, "used up");
}

static Token *given_admin(World *world, const char *name, usec_t lifetime) {
    _cleanup_free_ char *text = NULL;
    Token *token = NULL;

    assert_ok(token_create(&world->fleet, &world->admin, &(Pin){0},
                           &(TokenRequest){.name = name, .role = ROLE_ADMIN, .lifetime_usec = lifetime}, &token, &text,
                           &failure));
    return token;
}

TEST(the_last_lasting_admin_token_cannot_be_revoked) {
    _cleanup_(world_freep) World *world = world_new();
    Token *lasting = given_admin(world, "lasting", 0), *brief = given_admin(world, "brief", USEC_PER_HOUR);

    assert_false(token_has_expired(brief, world->now.realtime + USEC_PER_MINUTE));
    assert_true(token_has_expired(brief, world->now.realtime + USEC_PER_DAY));
    assert_true(token_revoke(&world->fleet, &world->admin, lasting, &failure) < 0);

    given_admin(world, "heir", 0);
    assert_ok(token_revoke(&world->fleet, &world->admin, lasting, &failure));
}
