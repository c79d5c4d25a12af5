/* Nodes, and the fleet at a glance. */
#include "coordinator/fleet/nodes.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/lists.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/fleet/maintenance.h"
#include "coordinator/fleet/orders.h"
#include "lib/base/text.h"

#define SKEW_WORTH_TELLING_USEC (5 * USEC_PER_SEC)

static json_t *list_warnings(const Node *node, Clock now) {
    uint64_t skew = node->clock_skew_usec < 0 ? -(uint64_t)node->clock_skew_usec : (uint64_t)node->clock_skew_usec;
    json_t *warnings = json_array();

    if (node->accelerator == NODE_REPORT__ACCELERATOR__EMULATION)
        json_array_append_new(warnings, json_text("emulation is no security boundary"));
    if (node->report && !node->report->has_limits)
        json_array_append_new(warnings, json_text("its VMMs have no limits"));
    if (node->report && node_disk_mib(node) == 0)
        json_array_append_new(warnings, json_text("its agent is too old to limit disks"));
    else if (node->report && node->disk_mib_used > node_disk_mib(node))
        json_array_append_new(warnings, json_text("its sandboxes' disks can grow past the room that it has"));
    if (node->report && !isempty(node->report->problem))
        json_array_append_new(warnings, json_text(node->report->problem));
    if (node->report && !isempty(node->report->network_problem))
        json_array_append_new(warnings, json_text(node->report->network_problem));
    if (node->report && !isempty(node->report->revocation_problem))
        json_array_append_new(warnings, json_text(node->report->revocation_problem));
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
    uint64_t running = 0, changing = 0, outdated = 0;
    json_t *kernels = json_array();
    Clock now = clock_now();

    MAP_FOREACH(const Sandbox, sandbox, &node->sandboxes) {
        SandboxReport__State state = sandbox_state(sandbox);

        running += !isempty(sandbox->reported.kernel);
        changing += (state == SANDBOX_REPORT__STATE__STARTING || state == SANDBOX_REPORT__STATE__STOPPING) &&
                    !sandbox_is_in_transit(sandbox);
        outdated += !isempty(sandbox->reported.kernel) && !sandbox_has_newest_vmm(sandbox, node);
    }
    for (size_t i = 0; node->report && i < node->report->n_kernels; i++)
        if (node->report->kernels[i]->state == KERNEL_REPORT__STATE__READY)
            json_array_append_new(kernels, json_text(node->report->kernels[i]->digest));

    return JSON_OBJECT(
        {"name", json_text(node->name)}, {"state", json_text(presence_names[node_presence(node, now)])},
        {"service", json_text(service_names[node->service])},
        {"accelerator", json_text(accelerator_names[node->accelerator])}, {"version", json_text(node->version)},
        {"host_kernel", json_text(node->host_kernel)}, {"vmm", json_text(node->vmm)},
        {"vmm_digest", json_text(node->vmm_digest)}, {"joined", json_time(node->joined_usec)},
        {"sandboxes", json_count(node->sandboxes.count)}, {"running", json_count(running)},
        {"changing", json_count(changing + node->departures)}, {"moving_away", json_count(node->departures)},
        {"edges", json_count((uint64_t)__builtin_popcountll(node->edges))}, {"on_older_vmm", json_count(outdated)},
        {"spares", json_count(node->report ? node->report->spares : 0)}, {"cpus", json_count(node->cpus)},
        {"cpus_used", json_count(node->cpus_used)}, {"memory_mib", json_count(node->memory_mib)},
        {"memory_mib_used", json_count(node->memory_mib_used)},
        {"disk_mib", node_disk_mib(node) > 0 ? json_count(node_disk_mib(node)) : json_null()},
        {"disk_mib_used", json_count(node->disk_mib_used)}, {"kernels", kernels},
        {"warnings", list_warnings(node, now)});
}

static int list_nodes(Request *request) {
    return request_reply_list(request, "nodes", &request->api->fleet->nodes, describe_node);
}

static int show_node(Request *request) {
    Node *node;
    int r;

    r = node_find(request->api->fleet, request->parameter, &node, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_node(request, node));
}

static int change_node(Request *request, int (*change)(Fleet *, const Caller *, Node *, Error *)) {
    Node *node;
    int r;

    r = request_read_empty_body(request);
    if (r < 0)
        return r;

    r = node_find(request->api->fleet, request->parameter, &node, &request->error);
    if (r < 0)
        return r;

    r = change(request->api->fleet, &request->caller, node, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_node(request, node));
}

static int cordon(Request *request) {
    return change_node(request, node_cordon);
}

typedef struct DrainBody {
    usec_t drain_usec;
    bool stops;
} DrainBody;

static int drain(Request *request) {
    static const Field fields[] = {
        {"drain_seconds", FIELD_SECONDS, offsetof(DrainBody, drain_usec), .max = DRAIN_USEC_MAX},
        {"stop", FIELD_BOOL, offsetof(DrainBody, stops)},
        {0},
    };
    DrainBody body = {.drain_usec = DEFAULT_DRAIN_USEC};
    Node *node;
    int r;

    r = request_read_body(request, fields, &body);
    if (r < 0)
        return r;

    r = node_find(request->api->fleet, request->parameter, &node, &request->error);
    if (r < 0)
        return r;

    r = node_drain(request->api->fleet, &request->caller, node, body.drain_usec, body.stops, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_node(request, node));
}

static int uncordon(Request *request) {
    return change_node(request, node_uncordon);
}

static int retire(Request *request) {
    return change_node(request, node_retire);
}

static int show_status(Request *request) {
    const Fleet *fleet = request->api->fleet;
    uint64_t nodes = 0, online = 0, in_step = 0, emulated = 0, rollouts = 0;
    Clock now = clock_now();

    MAP_FOREACH(const Node, node, &fleet->nodes) {
        if (node->service == NODE_RETIRED)
            continue;

        nodes++;
        online += node_is_online(node, now);
        in_step += node_is_online(node, now) && node->has_caught_up;
        emulated += node->accelerator == NODE_REPORT__ACCELERATOR__EMULATION;
    }
    MAP_FOREACH(const Channel, channel, &fleet->channels)
        rollouts += channel->rollout != NULL;

    return request_reply(
        request, 200,
        JSON_OBJECT({"fleet", json_text(fleet->identity->fleet)}, {"version", json_text(REFIT_VERSION)},
                    {"nodes", JSON_OBJECT({"total", json_count(nodes)}, {"online", json_count(online)},
                                          {"in_step", json_count(in_step)}, {"emulated", json_count(emulated)})},
                    {"sandboxes",
                     JSON_OBJECT({"total", json_count(fleet->sandboxes.count)}, {"running", json_count(fleet->running)},
                                 {"failed", json_count(fleet->in_state[SANDBOX_REPORT__STATE__FAILED])})},
                    {"kernels", json_count(fleet->kernels.count)}, {"feeds", json_count(fleet->feeds.count)},
                    {"rollouts_under_way", json_count(rollouts)}));
}

const Route node_routes[] = {
    {"GET", "/v1/status", MAY_READ_FLEET, show_status, .is_gauge = true},
    {"GET", "/v1/nodes", MAY_READ_FLEET, list_nodes, QUERY(PAGING, "state", "service"), .is_bulk = true},
    {"GET", "/v1/nodes/*", MAY_READ_FLEET, show_node},
    {"POST", "/v1/nodes/*/cordon", MAY_OPERATE, cordon},
    {"POST", "/v1/nodes/*/drain", MAY_OPERATE, drain},
    {"POST", "/v1/nodes/*/uncordon", MAY_OPERATE, uncordon},
    {"POST", "/v1/nodes/*/retire", MAY_OPERATE, retire},
    {0},
};
