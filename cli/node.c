/* refit node. */
#include "cli/remote.h"
#include "lib/base/progress.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"

#define POLL_USEC (200 * USEC_PER_MSEC)

static int run_token(Invocation *invocation) {
    return remote_issue_token(
        invocation, "/v1/join-tokens", NULL,
        (const BodyKey[]){{"lifetime", "lifetime_seconds", AS_SECONDS}, {"uses", "uses", AS_COUNT}, {0}});
}

static int run_list(Invocation *invocation) {
    static const Column columns[] = {
        {"NODE", "name"},
        {"STATE", "state"},
        {"SERVICE", "service"},
        {"ACCELERATOR", "accelerator"},
        {"SANDBOXES", "sandboxes"},
        {"SPARES", "spares"},
        {"MEMORY", "memory_mib_used", SHOW_MIB},
        {"OF", "memory_mib", SHOW_MIB},
        {"CPUS", "cpus_used"},
        {"OF", "cpus"},
        {"DISK", "disk_mib_used", SHOW_MIB},
        {"OF", "disk_mib", SHOW_MIB},
        {"WARNINGS", "warnings"},
        {0},
    };

    return remote_list(invocation, "/v1/nodes", "nodes", columns);
}

static int run_show(Invocation *invocation) {
    static const Column columns[] = {
        {"Node", "name"},
        {"State", "state"},
        {"Service", "service"},
        {"Accelerator", "accelerator"},
        {"Agent version", "version"},
        {"Host kernel", "host_kernel"},
        {"VMM", "vmm"},
        {"  its digest", "vmm_digest", SHOW_DIGEST},
        {"Joined", "joined", SHOW_TIME},
        {"Sandboxes", "sandboxes"},
        {"  running", "running"},
        {"  on an older VMM", "on_older_vmm"},
        {"  moving away", "moving_away"},
        {"Edges", "edges"},
        {"Memory", "memory_mib", SHOW_MIB},
        {"  in use", "memory_mib_used", SHOW_MIB},
        {"CPUs", "cpus"},
        {"  in use", "cpus_used"},
        {"Kernels ready", "kernels", SHOW_DIGEST},
        {"Warnings", "warnings"},
        {0},
    };
    _cleanup_free_ char *path = route("/v1/nodes/", operand(invocation, 0), NULL);

    return remote_show(invocation, path, columns);
}

/* Waits until the node has started, stopped or handed on the sandboxes that it should. */
static int await_node(Invocation *invocation, json_t **node) {
    _cleanup_free_ char *path = route("/v1/nodes/", operand(invocation, 0), NULL);
    _cleanup_(progress_done) Progress progress = {0};
    uint64_t total = json_count_at(*node, "changing"), left;

    while ((left = json_count_at(*node, "changing")) > 0) {
        int r;

        if (streq(json_text_at(*node, "state"), "silent"))
            return error_set(invocation->error, -ETIMEDOUT, "node %s is silent; it will do this when it is back",
                             operand(invocation, 0));

        progress_show(&progress, total - MIN(left, total), total, "waiting for %" PRIu64 " %s", left,
                      plural(left, "sandbox", "sandboxes"));
        sleep_usec(POLL_USEC);
        r = remote_refresh(invocation, path, node);
        if (r < 0)
            return r;
    }
    return 0;
}

/* Adds the names of the sandboxes that wait for the node to be back in service, under "paused" and "stopped". */
static int add_parked(Invocation *invocation, json_t *node) {
    _cleanup_free_ char *path = xstrdup("/v1/sandboxes");
    _cleanup_json_ json_t *list = NULL;
    int r;

    route_add_query(&path, "node", json_text_at(node, "name"));
    r = remote_call(invocation, "GET", path, NULL, &list);
    if (r < 0)
        return r;

    json_object_set_new(node, "paused", json_array());
    json_object_set_new(node, "stopped", json_array());
    JSON_FOREACH(sandbox, json_at(list, "sandboxes")) {
        const char *tenant = json_text_at(sandbox, "tenant");
        _cleanup_free_ char *name = full_name_make(isempty(tenant) ? NULL : tenant, json_text_at(sandbox, "name"));

        if (json_is_true(json_at(sandbox, "parked")))
            json_array_append_new(json_at(node, streq(json_text_at(sandbox, "state"), "paused") ? "paused" : "stopped"),
                                  json_text(name));
    }
    return 0;
}

static void print_parked(const json_t *node, const char *key, const char *words) {
    _cleanup_free_ char *names = format_at(node, key, SHOW_PLAIN);

    if (json_array_size(json_at(node, key)) > 0)
        print_line("%s until `refit node uncordon`: %s", words, names);
}

static void print_node(const json_t *node) {
    const char *service = json_text_at(node, "service");

    print_parked(node, "paused", "Could not move, and paused");
    print_parked(node, "stopped", "Could neither move nor pause, and stopped");
    if (streq(service, "drained") && json_count_at(node, "changing") > 0)
        service = "still draining";
    print_line("Node %s is %s, with %" PRIu64 " of %" PRIu64 " sandboxes running.", json_text_at(node, "name"),
               streq(service, "in-service") ? "in service" : service, json_count_at(node, "running"),
               json_count_at(node, "sandboxes"));
}

static int change(Invocation *invocation, const char *suffix, bool waits) {
    static const BodyKey keys[] = {{"drain", "drain_seconds", AS_SECONDS}, {"stop", "stop", AS_FLAG}, {0}};
    _cleanup_free_ char *path = route("/v1/nodes/", operand(invocation, 0), suffix);
    _cleanup_json_ json_t *node = NULL;
    int r;

    r = remote_post(invocation, path, NULL, NULL, keys, &node);
    if (r < 0)
        return r;

    waits &= !flag(invocation, "no-wait");
    if (waits) {
        r = await_node(invocation, &node);
        if (r < 0)
            return r;
    }

    if (waits && streq(json_text_at(node, "service"), "drained") && !flag(invocation, "stop")) {
        r = add_parked(invocation, node);
        if (r < 0)
            return r;
    }

    print_result(invocation->json, node, print_node);
    return 0;
}

static int run_cordon(Invocation *invocation) {
    return change(invocation, "/cordon", false);
}

static int run_drain(Invocation *invocation) {
    return change(invocation, "/drain", true);
}

static int run_uncordon(Invocation *invocation) {
    return change(invocation, "/uncordon", true);
}

static int run_retire(Invocation *invocation) {
    return change(invocation, "/retire", false);
}

static const Option token_options[] = {
    {"lifetime", "TIME", "How long it works (default: 1h)"},
    {"uses", "N", "How many nodes may join with it (default: 1)"},
    {0},
};

static const Option drain_options[] = {
    {"stop", NULL, "Stop its sandboxes, and neither move nor pause them"},
    {"drain", "TIME", "How long a sandbox that must stop gets to finish its commands (default: 5m)"},
    NO_WAIT_OPTION,
    {0},
};

const Command node_commands[] = {
    {
        .name = "node token",
        .summary = "Make a token with which a host can join",
        .example = "refit node token > join-token",
        .options = token_options,
        .run = run_token,
    },
    {
        .name = "node list",
        .summary = "List the nodes",
        .example = "refit node list",
        .run = run_list,
    },
    {
        .name = "node show",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Show one node",
        .example = "refit node show host-1",
        .run = run_show,
    },
    {
        .name = "node cordon",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Place no new sandboxes on a node",
        .example = "refit node cordon host-1",
        .run = run_cordon,
    },
    {
        .name = "node drain",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Cordon a node and move its sandboxes away, so that the host can reboot",
        .example = "refit node drain host-1 --drain 2m",
        .options = drain_options,
        .run = run_drain,
    },
    {
        .name = "node uncordon",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Put a node back in service, and start the sandboxes that its drain paused or stopped",
        .example = "refit node uncordon host-1",
        .options = (const Option[]){NO_WAIT_OPTION, {0}},
        .run = run_uncordon,
    },
    {
        .name = "node retire",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Give up a node that is gone: forget its sandboxes and refuse its keys",
        .example = "refit node retire host-1",
        .run = run_retire,
    },
    {0},
};
