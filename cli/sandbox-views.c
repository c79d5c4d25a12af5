#include "cli/sandbox-views.h"

char *sandbox_list_path(const Invocation *invocation) {
    char *path = xstrdup("/v1/sandboxes");

    route_add_query(&path, "selector", option(invocation, "selector"));
    route_add_query(&path, "tenant", option(invocation, "tenant"));
    return path;
}

int sandbox_run_list(Invocation *invocation) {
    static const Column columns[] = {
        {"SANDBOX", "name"},
        {"TENANT", "tenant"},
        {"STATE", "state"},
        {"HEALTH", "health"},
        {"NODE", "node"},
        {"CHANNEL", "channel"},
        {"RELEASE", "kernel.release"},
        {"KERNEL", "kernel.digest", SHOW_DIGEST},
        {"MOVING TO", "moving_to.release"},
        {"CONTAINED FOR", "contained_for"},
        {"LABELS", "labels"},
        {"DETAIL", "detail"},
        {0},
    };
    _cleanup_free_ char *path = sandbox_list_path(invocation);

    route_add_query(&path, "may_run", option(invocation, "may-run"));
    route_add_query(&path, "exposed_to", option(invocation, "exposed-to"));
    route_add_query(&path, "node", option(invocation, "node"));
    return remote_list(invocation, path, "sandboxes", columns);
}

/* Its node may be away, and then the rest is still worth showing. */
static void add_use(Invocation *invocation, json_t *sandbox) {
    _cleanup_free_ char *path = sandbox_route(sandbox, "/use");
    json_t *use = NULL;

    if (remote_call(invocation, "GET", path, NULL, &use) < 0 && !invocation->json)
        json_object_set_new(sandbox, "use_error", json_sprintf("not known: %s", invocation->error->message));
    json_object_set_new(sandbox, "use", json_or_null(use));
    *invocation->error = (Error){0};
}

int sandbox_run_show(Invocation *invocation) {
    static const Column columns[] = {
        {"Sandbox", "name"},
        {"Tenant", "tenant"},
        {"State", "state"},
        {"Detail", "detail"},
        {"Health", "health"},
        {"Node", "node"},
        {"Move between nodes", "node_move.state"},
        {"  from", "node_move.from"},
        {"  to", "node_move.to"},
        {"  failed, because", "node_move.error"},
        {"VMM", "vmm"},
        {"Accelerator", "accelerator"},
        {"Channel", "channel"},
        {"Release", "kernel.release"},
        {"Kernel", "kernel.digest"},
        {"Last ran", "last_release"},
        {"Moving to", "moving_to.release"},
        {"Last move failed", "move_error"},
        {"Last swap", "last_swap.processes"},
        {"Because", "last_swap.reason"},
        {"Always cold", "cold"},
        {"Idle seconds", "idle_seconds"},
        {"On expiry", "on_expiry"},
        {"Forked from", "forked_from"},
        {"Image", "image"},
        {"Policy", "policy"},
        {"  narrowed to", "network.allow"},
        {"  less", "network.deny"},
        {"Ports", "ports"},
        {"Contained for", "contained_for"},
        {"Held until", "held_until", SHOW_TIME},
        {"Secrets", "secrets"},
        {"Spent", "spent", SHOW_AMOUNTS},
        {"Budget", "budget", SHOW_AMOUNTS},
        {"Task budget", "task_budget", SHOW_AMOUNTS},
        {"CPUs", "cpus"},
        {"  in use", "use.cpus"},
        {"Memory", "memory_mib", SHOW_MIB},
        {"  in use", "use.memory_bytes", SHOW_BYTES},
        {"Disk", "disk_mib", SHOW_MIB},
        {"  in use", "use.disk_bytes", SHOW_BYTES},
        {"Use", "use_error"},
        {"Labels", "labels"},
        {"Metadata", "metadata"},
        {"Command", "command"},
        {"Created", "created", SHOW_TIME},
        {"Expires", "expires", SHOW_TIME},
        {0},
    };
    _cleanup_free_ char *path = route("/v1/sandboxes/", operand(invocation, 0), NULL);
    _cleanup_json_ json_t *sandbox = NULL;
    int r;

    r = remote_call(invocation, "GET", path, NULL, &sandbox);
    if (r < 0)
        return r;

    add_use(invocation, sandbox);
    if (invocation->json) {
        print_json(sandbox);
        return 0;
    }

    if (json_is_null(json_at(sandbox, "kernel")))
        json_object_set(sandbox, "last_release", json_at(sandbox, "last_kernel.release"));
    print_record(sandbox, columns);
    return 0;
}
