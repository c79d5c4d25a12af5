/* Nodes, and the fleet at a glance. */
#include "coordinator/fleet/nodes.h"

#include "common/text.h"
#include "coordinator/api/api.h"
#include "coordinator/fleet/sandboxes.h"

#define SKEW_WORTH_TELLING_USEC (5 * USEC_PER_SEC)

static json_t *list_warnings(const Node *node, Clock now) {
    uint64_t skew = node->clock_skew_usec < 0 ? -(uint64_t)node->clock_skew_usec : (uint64_t)node->clock_skew_usec;
    json_t *warnings = json_array();

    if (node->accelerator == NODE_REPORT__ACCELERATOR__EMULATION)
        json_array_append_new(warnings, json_text("emulation is no security boundary"));
    if (node->report && !isempty(node->report->problem))
        json_array_append_new(warnings, json_text(node->report->problem));
    if (node->report && !isempty(node->report->network_problem))
        json_array_append_new(warnings, json_text(node->report->network_problem));
    if (node->clash_usec > 0 && now.monotonic - node->clash_usec < USEC_PER_MINUTE)
        json_array_append_new(warnings, json_text("two agents use this node's key"));
    if (skew > SKEW_WORTH_TELLING_USEC)
        json_array_append_new(warnings, json_sprintf("its clock is %s %s", FORMAT_DURATION(skew),
                                                     node->clock_skew_usec < 0 ? "behind" : "ahead"));

    for (size_t i = 0; node->report && i < node->report->n_kernels; i++)
        if (!isempty(node->report->kernels[i]->error))
            json_array_append_new(warnings, json_text(node->report->kernels[i]->error));
    return warnings;
}

static json_t *describe_node(const Request *request, const void *record) {
    const Node *node = record;
    json_t *kernels = json_array();
    Clock now = clock_now();

    for (size_t i = 0; node->report && i < node->report->n_kernels; i++)
        if (node->report->kernels[i]->state == KERNEL_REPORT__STATE__READY)
            json_array_append_new(kernels, json_text(node->report->kernels[i]->digest));

    return json_build("{ss so ss ss so so so so so so so so so}", "name", node->name, "spares",
                      json_count(node->report ? node->report->spares : 0), "state",
                      node_is_online(node, now)   ? "online"
                      : node_is_silent(node, now) ? "silent"
                                                  : "connecting",
                      "accelerator", accelerator_names[node->accelerator], "version", json_text(node->version),
                      "joined", json_time(node->joined_usec), "sandboxes", json_count(node->sandboxes.count), "cpus",
                      json_count(node->cpus), "cpus_used", json_count(node->cpus_used), "memory_mib",
                      json_count(node->memory_mib), "memory_mib_used", json_count(node->memory_mib_used), "kernels",
                      kernels, "warnings", list_warnings(node, now));
}

static int list_nodes(Request *request) {
    return request_reply_list(request, "nodes", &request->api->fleet->nodes, describe_node);
}

static int show_node(Request *request) {
    const Node *node = map_get(&request->api->fleet->nodes, request->parameter);

    if (!node)
        return error_set(&request->error, -ENOENT, "there is no node %.80s; see `refit node list`", request->parameter);
    return request_reply(request, 200, describe_node(request, node));
}

static int show_status(Request *request) {
    const Fleet *fleet = request->api->fleet;
    uint64_t online = 0, emulated = 0, running = 0, failed = 0, rollouts = 0;
    Clock now = clock_now();

    MAP_FOREACH(const Node, node, &fleet->nodes) {
        online += node_is_online(node, now);
        emulated += node->accelerator == NODE_REPORT__ACCELERATOR__EMULATION;
    }
    MAP_FOREACH(const Sandbox, sandbox, &fleet->sandboxes) {
        running += !isempty(sandbox->kernel);
        failed += sandbox_state(sandbox) == SANDBOX_REPORT__STATE__FAILED;
    }
    MAP_FOREACH(const Channel, channel, &fleet->channels)
        rollouts += channel->rollout != NULL;

    return request_reply(request, 200,
                         json_build("{ss ss s{so so so} s{so so so} so so so}", "fleet", fleet->identity->fleet,
                                    "version", REFIT_VERSION, "nodes", "total", json_count(fleet->nodes.count),
                                    "online", json_count(online), "emulated", json_count(emulated), "sandboxes",
                                    "total", json_count(fleet->sandboxes.count), "running", json_count(running),
                                    "failed", json_count(failed), "kernels", json_count(fleet->kernels.count), "feeds",
                                    json_count(fleet->feeds.count), "rollouts_under_way", json_count(rollouts)));
}

const Route node_routes[] = {
    {"GET", "/v1/status", FOR_VIEWERS, show_status},
    {"GET", "/v1/nodes", FOR_VIEWERS, list_nodes},
    {"GET", "/v1/nodes/*", FOR_VIEWERS, show_node},
    {0},
};
