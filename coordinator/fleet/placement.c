#include "coordinator/fleet/placement.h"

#include "coordinator/fleet/nodes.h"
#include "lib/base/shared-text.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

typedef enum Obstacle {
    NONE,
    OFFLINE,
    OUT_OF_SERVICE,
    UNUSABLE,
    REFUSES_KERNEL,
    OUTDATED,
    SHORT_OF_MEMORY,
    SHORT_OF_CPUS,
    FULL,
    OBSTACLE_COUNT
} Obstacle;

static const char *const obstacle_names[OBSTACLE_COUNT] = {
    [OFFLINE] = "not in touch",
    [OUT_OF_SERVICE] = "out of service",
    [UNUSABLE] = "unable to run VMs",
    [REFUSES_KERNEL] = "refusing the channel's kernel",
    [OUTDATED] = "in need of a newer agent for its settings",
    [SHORT_OF_MEMORY] = "short of memory",
    [SHORT_OF_CPUS] = "short of CPUs",
    [FULL] = "at the limit of sandboxes",
};

static bool knows_settings(const Node *node, const MachineSettings *machine) {
    SandboxSpec spec = SANDBOX_SPEC__INIT;

    if (order_support_is_complete(node_order_support(node)))
        return true;

    machine_settings_to_message(machine, &spec);
    return !order_find_unsupported(&spec, node_order_support(node));
}

static Obstacle find_obstacle(const Node *node, const Needs *needs, Clock now) {
    const KernelReport *staged = node_kernel_report(node, needs->kernel);

    if (node->service != NODE_IN_SERVICE)
        return OUT_OF_SERVICE;
    if (!node_is_online(node, now) || node->restored_usec > 0)
        return OFFLINE;
    if (node->accelerator == NODE_REPORT__ACCELERATOR__UNUSABLE)
        return UNUSABLE;
    if (staged && staged->state == KERNEL_REPORT__STATE__REFUSED)
        return REFUSES_KERNEL;
    if (!knows_settings(node, &needs->machine))
        return OUTDATED;
    if (node->memory_mib_used + needs->machine.memory_mib > node->memory_mib)
        return SHORT_OF_MEMORY;
    if (node->cpus_used + needs->machine.cpus > node->cpus)
        return SHORT_OF_CPUS;
    return node->sandboxes.count >= NODE_SANDBOXES_MAX ? FULL : NONE;
}

static int explain(const size_t counts[OBSTACLE_COUNT], Error *error) {
    _cleanup_strings_ Vector parts = {0};
    _cleanup_free_ char *list = NULL;

    for (Obstacle obstacle = OFFLINE; obstacle < OBSTACLE_COUNT; obstacle++)
        if (counts[obstacle] > 0)
            vector_push(&parts, xasprintf("%zu %s %s", counts[obstacle], plural(counts[obstacle], "is", "are"),
                                          obstacle_names[obstacle]));
    if (parts.count == 0)
        return error_set(error, -EBUSY, "no node has joined yet; see `refit node token`");

    list = strings_join(&parts, ", ");
    return error_set(error, -EBUSY, "no node can take this sandbox: %s; see `refit node list`", list);
}

int placement_choose(const Fleet *fleet, const Needs *needs, Clock now, Node **ret, Error *error) {
    size_t counts[OBSTACLE_COUNT] = {0};
    double best_load = 0;
    Node *named = needs->node ? map_get(&fleet->nodes, needs->node) : NULL, *best = NULL;

    if (named) {
        counts[find_obstacle(named, needs, now)]++;
        *ret = named;
        return counts[NONE] > 0 ? 0 : explain(counts, error);
    }
    if (needs->node)
        return node_find(fleet, needs->node, ret, error);

    MAP_FOREACH(Node, node, &fleet->nodes) {
        Obstacle obstacle = find_obstacle(node, needs, now);
        double load;

        counts[obstacle]++;
        if (obstacle != NONE)
            continue;

        load = MAX((double)(node->memory_mib_used + needs->machine.memory_mib) / (double)node->memory_mib,
                   (double)(node->cpus_used + needs->machine.cpus) / (double)node->cpus);
        if (!best || load < best_load) {
            best = node;
            best_load = load;
        }
    }
    if (!best)
        return explain(counts, error);

    *ret = best;
    return 0;
}

void sandbox_place(Sandbox *sandbox, const Node *node) {
    shared_text_replace(&sandbox->placement.node_name, node->name);
}
