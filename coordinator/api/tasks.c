/* Commands, copies and connections that the coordinator carries itself. lib/edge/task-routes.c has the routes. */
#include "coordinator/api/arguments.h"
#include "coordinator/api/routes.h"
#include "coordinator/fleet/sandboxes.h"
#include "lib/base/text.h"
#include "lib/edge/task-replies.h"
#include "lib/edge/task-routes.h"

static Route routes[TASK_ROUTE_COUNT + 1];

static int follow_up(Request *request, const TaskRoute *route, TaskCall *call, const Sandbox *sandbox, Task *task) {
    int signal = route->follow_up(call, task, request->caller.token_hash.hex);

    if (signal > 0)
        caller_audit(request->api->fleet, &request->caller, sandbox->name);
    return MIN(signal, 0);
}

static int begin(Request *request, const TaskRoute *route, TaskCall *call) {
    OwnEdge *edge = request->api->own_edge;
    _cleanup_message_ Permit *permit = NULL;
    Sandbox *sandbox;
    Task *task;
    int r;

    if (route->read) {
        r = task_call_read(call, route);
        if (r < 0)
            return r;
    }

    r = sandbox_find(request->api->fleet, &request->caller, request->parameter, &sandbox, &request->error);
    if (r < 0)
        return r;

    task = route->follow_up ? task_find(&edge->tasks, call->job) : NULL;
    if (task && streq(task_sandbox(task), sandbox->id))
        return follow_up(request, route, call, sandbox, task);
    if (!route->read)
        return error_set(&request->error, -ENOENT, "task %.64s is not running attached", call->job);

    r = own_edge_permit(edge, &request->caller, sandbox, &call->start, &permit, &request->error);
    if (r < 0)
        return r;

    return reply_to_call(&edge->tasks, call);
}

static int serve(Request *request) {
    const TaskRoute *route = &task_routes[request->route - routes];
    _cleanup_(task_call_done) TaskCall call = {
        .http = request->http, .body = &request->body, .job = request->second_parameter, .error = &request->error};
    int r;

    if (!route->streams_body) {
        r = request_parse_body(request);
        if (r < 0)
            return r;
    }

    r = begin(request, route, &call);
    if (r < 0)
        return r;

    request_free(request);
    return 0;
}

const Route *api_task_routes(void) {
    for (size_t i = 0; i < TASK_ROUTE_COUNT && !routes[i].method; i++)
        routes[i] = (Route){
            .method = task_routes[i].method,
            .path = task_routes[i].path,
            .permission = MAY_RUN,
            .handle = serve,
            .query = task_routes[i].query,
            .is_follow_up = task_routes[i].follow_up,
            .streams_body = task_routes[i].streams_body,
        };
    return routes;
}
