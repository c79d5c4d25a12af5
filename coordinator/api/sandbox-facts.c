/* What is known of one sandbox beyond its description: the kernels that it has run, and what it uses of its host. */
#include "coordinator/api/describe.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/fleet/past-kernels.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/kernels/kernels.h"
#include "lib/base/text.h"

static int list_kernels(Request *request) {
    const Fleet *fleet = request->api->fleet;
    Sandbox *sandbox;
    PastKernels past;
    json_t *list;
    int r;

    r = sandbox_find(fleet, &request->caller, request->parameter, &sandbox, &request->error);
    if (r < 0)
        return r;

    past = past_kernels_of(sandbox);
    list = json_array();
    ARRAY_FOREACH(item, past.items, past.count) {
        Kernel *kernel = NULL;

        kernel_find(fleet, item->digest, &kernel, NULL);
        json_array_append_new(list,
                              JSON_OBJECT({"kernel", describe_kernel_briefly(fleet, kernel ? kernel->digest : "")},
                                          {"since", json_time(item->since_usec)}));
    }
    return request_reply(request, 200, JSON_OBJECT({"kernels", list}));
}

static int render_use(Request *request, int result, const void *outcome) {
    const HostUse *use = ((const NodeReply *)outcome)->use;

    if (!use)
        return error_set(&request->error, -ENOTCONN, "the sandbox's node gave no figures");

    return request_reply(
        request, 200,
        JSON_OBJECT({"cpus", json_real(use->cpu_thousandths / 1000.0)}, {"cpu_seconds", json_seconds(use->cpu_usec)},
                    {"memory_bytes", json_count(use->memory_bytes)}, {"disk_bytes", json_count(use->disk_bytes)}));
}

static int show_use(Request *request) {
    NodeRequest question = NODE_REQUEST__INIT;
    Sandbox *sandbox;
    int r;

    r = sandbox_find(request->api->fleet, &request->caller, request->parameter, &sandbox, &request->error);
    if (r < 0)
        return r;

    question.kind = NODE_REQUEST__KIND__READ_USE;
    question.sandbox = sandbox->id;
    return node_request_send(request->api->node_requests, sandbox->placement.node, question,
                             request_await(request, render_use));
}

const Route sandbox_fact_routes[] = {
    {"GET", "/v1/sandboxes/*/kernels", MAY_READ_OWN, list_kernels},
    {"GET", "/v1/sandboxes/*/use", MAY_READ_OWN, show_use},
    {0},
};
