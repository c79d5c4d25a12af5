#include "tests/unit/coordinator/rolling.h"

World *given_fleet(size_t nodes, size_t sandboxes) {
    World *world = world_new();

    for (size_t i = 0; i < nodes; i++)
        world_add_node(world, (char[]){(char)('a' + i), '\0'}, 1000, 100000);
    while (sandboxes-- > 0) {
        Sandbox *sandbox = NULL;

        assert_ok(world_create_sandbox(world, NULL, 128, &sandbox));
        world_end_move(world, sandbox, world->old->digest, "");
    }
    return world;
}

Sandbox *nth_sandbox(const World *world, size_t index) {
    return world->fleet.sandboxes.entries[index].value;
}

Sandbox *first_moving(const World *world) {
    require(world->fleet.slots.count > 0);
    return world->fleet.slots.entries[0].value;
}

size_t count_moving(const World *world) {
    return world->fleet.slots.count;
}

Rollout *given_draft(const Kernel *kernel, const char *waves) {
    Rollout *draft = rollout_draft();

    string_replace(&draft->to_kernel, kernel->digest);
    string_replace(&draft->waves, waves);
    string_replace(&draft->max_unavailable, "100%");
    draft->max_per_node = 1000;
    draft->soak_usec = SOAK_USEC;
    draft->drain_usec = USEC_PER_MINUTE;
    return draft;
}

Rollout *start_draft(World *world, Rollout *draft) {
    assert_ok(rollout_prepare(&world->fleet, draft, &failure));
    assert_ok(rollout_start(&world->fleet, &world->admin, draft, &failure));
    return draft;
}

Rollout *start_rollout(World *world, const Kernel *kernel, const char *waves) {
    return start_draft(world, given_draft(kernel, waves));
}

size_t obey(World *world, const char *move_error, const Node *silent) {
    size_t count = 0;

    MAP_FOREACH(Sandbox, sandbox, &world->fleet.sandboxes) {
        bool moves = isempty(move_error) && !sandbox->order.is_withdrawn;

        if (!sandbox_move_is_pending(sandbox) || (silent && streq(sandbox->placement.node_name, silent->name)))
            continue;

        count += !sandbox->order.is_withdrawn;
        world_end_move(world, sandbox, moves ? sandbox->order.kernel : sandbox->reported.kernel, move_error);
    }
    world_pass_time(world, USEC_PER_SEC, silent);
    return count;
}

size_t obey_to_the_end(World *world, const Node *silent) {
    size_t count = 0;

    for (int i = 0; i < 50; i++) {
        count += obey(world, "", silent);
        if (count_moving(world) == 0)
            world_pass_time(world, SOAK_USEC, silent);
    }
    return count;
}
