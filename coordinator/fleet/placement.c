#include "coordinator/fleet/placement.h"

#include "coordinator/fleet/nodes.h"
#include "lib/base/shared-text.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

/* The best of so many is nearly as good as the best of all. */
#define CANDIDATES_MAX 32

typedef enum Obstacle {
    NONE,
    OFFLINE,
    IS_SOURCE,
    OUT_OF_SERVICE,
    UNUSABLE,
    REFUSES_KERNEL,
    OUTDATED,
    VMM_TAKES_FEWER_CPUS,
    SHORT_OF_MEMORY,
    SHORT_OF_CPUS,
    SHORT_OF_DISK,
    FULL,
    OBSTACLE_COUNT
} Obstacle;

static const char *const obstacle_names[OBSTACLE_COUNT] = {
    [OFFLINE] = "not in touch",
    [IS_SOURCE] = "where it is now",
    [OUT_OF_SERVICE] = "out of service",
    [UNUSABLE] = "unable to run VMs",
    [REFUSES_KERNEL] = "refusing the channel's kernel",
    [OUTDATED] = "in need of a newer agent for its settings",
    [VMM_TAKES_FEWER_CPUS] = "on a VMM that cannot give one guest so many CPUs",
    [SHORT_OF_MEMORY] = "short of memory",
    [SHORT_OF_CPUS] = "short of CPUs",
    [SHORT_OF_DISK] = "short of disk",
    [FULL] = "at the limit of sandboxes",
};

static bool knows_settings(const Node *node, const Needs *needs) {
    SandboxSpec spec = SANDBOX_SPEC__INIT;

    if (order_support_is_complete(node_order_support(node)))
        return true;

    machine_settings_to_message(&needs->machine, &spec);
    spec.tenant_budget = needs->tenant_budget;
    spec.relocation = needs->source != NULL;
    return !order_find_unsupported(&spec, node_order_support(node));
}

static Obstacle find_shortage(const Node *node, const MachineSettings *machine) {
    if (node->memory_mib_used + machine->memory_mib > node->memory_mib)
        return SHORT_OF_MEMORY;
    return node->cpus_used + machine->cpus > node->cpus ? SHORT_OF_CPUS : NONE;
}

static Obstacle find_obstacle(const Node *node, const Needs *needs, Clock now) {
    const KernelReport *staged = node_kernel_report(node, needs->kernel);

    if (node == needs->source)
        return IS_SOURCE;
    if (node->service != NODE_IN_SERVICE)
        return OUT_OF_SERVICE;
    if (!node_is_online(node, now) || node->restored_usec > 0)
        return OFFLINE;
    if (node->accelerator == NODE_REPORT__ACCELERATOR__UNUSABLE)
        return UNUSABLE;
    if (staged && staged->state == KERNEL_REPORT__STATE__REFUSED)
        return REFUSES_KERNEL;
    if (!knows_settings(node, needs))
        return OUTDATED;
    if (node->report && node->report->sandbox_cpus_max > 0 && needs->machine.cpus > node->report->sandbox_cpus_max)
        return VMM_TAKES_FEWER_CPUS;
    if (node_disk_mib(node) > 0 &&
        node->disk_mib_used + needs->machine.disk_mib + needs->image_mib > node_disk_mib(node))
        return SHORT_OF_DISK;
    return node->sandboxes.count >= NODE_SANDBOXES_MAX ? FULL : find_shortage(node, &needs->machine);
}

/* A tenant is told what is short, and nothing of the nodes. */
static int explain_to_tenant(const size_t counts[OBSTACLE_COUNT], Error *error) {
    for (Obstacle obstacle = SHORT_OF_MEMORY; obstacle < FULL; obstacle++)
        if (counts[obstacle] > 0)
            return error_set(error, -EBUSY,
                             "no node can take this sandbox, because the fleet is %s; ask for less, or try again later",
                             obstacle_names[obstacle]);
    return error_set(error, -EBUSY, "no node can take this sandbox now; try again later, or tell the fleet's operator");
}

static int explain(const Needs *needs, const size_t counts[OBSTACLE_COUNT], Error *error) {
    _cleanup_strings_ Vector parts = {0};
    _cleanup_free_ char *list = NULL;

    if (needs->hides_nodes)
        return explain_to_tenant(counts, error);

    for (Obstacle obstacle = OFFLINE; obstacle < OBSTACLE_COUNT; obstacle++)
        if (counts[obstacle] > 0)
            vector_push(&parts, xasprintf("%zu %s %s", counts[obstacle], plural(counts[obstacle], "is", "are"),
                                          obstacle_names[obstacle]));
    if (parts.count == 0)
        return error_set(error, -EBUSY, "no node has joined yet; see `refit node token`");

    list = strings_join(&parts, ", ");
    return error_set(error, -EBUSY, "no node can take this sandbox: %s; see `refit node list`", list);
}

/* With the sandbox on it. */
static double find_load(const Node *node, const MachineSettings *machine) {
    return MAX((double)(node->memory_mib_used + machine->memory_mib) / (double)MAX(node->memory_mib, 1),
               (double)(node->cpus_used + machine->cpus) / (double)MAX(node->cpus, 1));
}

int placement_choose(const Fleet *fleet, const Needs *needs, Clock now, Node **ret, Error *error) {
    size_t counts[OBSTACLE_COUNT] = {0};
    size_t start = (fleet->last_sandbox_number + fleet->relocations.count) * CANDIDATES_MAX;
    size_t candidates = 0;
    Node *named = needs->node ? map_get(&fleet->nodes, needs->node) : NULL, *best = NULL;

    if (named) {
        counts[find_obstacle(named, needs, now)]++;
        *ret = named;
        return counts[NONE] > 0 ? 0 : explain(needs, counts, error);
    }
    if (needs->node)
        return node_find(fleet, needs->node, ret, error);

    /* In a large fleet, each choice looks at the nodes after those that the last one did. */
    if (fleet->nodes.count <= CANDIDATES_MAX)
        start = 0;
    for (size_t i = 0; i < fleet->nodes.count && candidates < CANDIDATES_MAX; i++) {
        Node *node = fleet->nodes.entries[(start + i) % fleet->nodes.count].value;
        Obstacle obstacle;

        candidates += best && node->service == NODE_IN_SERVICE && node_is_online(node, now);
        if (best && find_load(node, &needs->machine) >= find_load(best, &needs->machine))
            continue;

        obstacle = find_obstacle(node, needs, now);
        counts[obstacle]++;
        best = obstacle == NONE ? node : best;
    }
    if (!best)
        return explain(needs, counts, error);

    *ret = best;
    return 0;
}

int placement_check_start(const Sandbox *sandbox, Error *error) {
    Obstacle obstacle = find_shortage(sandbox->placement.node, &sandbox->settings.profile->machine);

    if (obstacle != NONE)
        return error_set(error, -EDQUOT, "the disk of sandbox %s is on node %s, which is %s now; try again later",
                         sandbox->name, sandbox->placement.node_name, obstacle_names[obstacle]);
    return 0;
}

void sandbox_place(Sandbox *sandbox, const Node *node) {
    shared_text_replace(&sandbox->placement.node_name, node->name);
}

void sandbox_place_anew(Fleet *fleet, Sandbox *sandbox, const Node *node) {
    fleet_take_off_node(fleet, sandbox);
    sandbox_place(sandbox, node);
    fleet_put_on_node(fleet, sandbox);
}
