#include "edge/front.h"

#include "lib/base/http-failure.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"
#include "lib/edge/task-replies.h"
#include "lib/edge/task-routes.h"
#include "lib/link/ticket.h"

#define BODY_SIZE_MAX MIB
#define BEARER_LENGTH_MAX (2 * TICKET_SIZE_MAX)

typedef struct Request {
    Front *front;
    const TaskRoute *route;
    char *sandbox, *job;
    Document body;
    Error error;
    TaskCall call;
} Request;

static void request_free(Request *request) {
    if (!request)
        return;

    task_call_done(&request->call);
    document_done(&request->body);
    free(request->sandbox);
    free(request->job);
    free(request);
}
DEFINE_CLEANUP(Request *, request_free)

static Request *request_new(Front *front, HttpRequest *http) {
    Request *request = new0(Request);

    request->front = front;
    request->body.name = "the request";
    ARRAY_FOREACH(route, task_routes, TASK_ROUTE_COUNT)
        if (!request->route && streq(route->method, http_method(http)) &&
            http_path_matches(http, route->path, &request->sandbox, &request->job))
            request->route = route;

    request->call = (TaskCall){.http = http, .body = &request->body, .job = request->job, .error = &request->error};
    return request;
}

static void do_nothing(void *userdata) {
}

static int start_task(Request *request, const Permit *permit) {
    Inquirer *inquirer = request->front->inquirer;

    if (permit->failure < 0)
        return error_set(&request->error, permit->failure, "%s", permit->error);
    if (!nodes_have(inquirer->nodes, permit->whereabouts->node))
        return error_set(&request->error, -ENOTCONN, "this edge is not in touch with the sandbox's node");

    http_admit(request->call.http, do_nothing, NULL);
    request->call.start.permit = permit;
    return reply_to_call(inquirer->tasks, &request->call);
}

static void on_permit(const Permit *permit, void *userdata) {
    _cleanup_(request_freep) Request *request = userdata;
    int r = start_task(request, permit);

    if (r < 0)
        http_fail(request->call.http, r, request->error.message);
}

/* 1 if the request now waits for its permit. */
static int apply(Request *request) {
    Application application = APPLICATION__INIT;
    TaskCall *call = &request->call;
    int r;

    r = task_call_read(call, request->route);
    if (r < 0)
        return r;

    call->spec->outlasts_epoch = true;
    application.token = (char *)http_bearer(call->http);
    application.sandbox = request->sandbox;
    application.task = call->start.id.hex;
    application.spec = call->spec;
    application.resumes = call->start.resumes;
    r = inquirer_apply(request->front->inquirer, &application, on_permit, request, &request->error);
    if (r < 0)
        return r;

    if (request->route->streams_body)
        http_defer(call->http);
    return 1;
}

static int serve(Request *request) {
    const char *text = http_bearer(request->call.http);
    const Digest bearer = digest_of(text, strlen(text));
    Inquirer *inquirer = request->front->inquirer;
    Task *task = request->route->follow_up ? task_find(inquirer->tasks, request->job) : NULL;
    int signal;

    if (task && task_has_bearer(task, &bearer)) {
        http_admit(request->call.http, do_nothing, NULL);
        signal = request->route->follow_up(&request->call, task, task_grantor(task));
        if (signal > 0)
            inquirer_note_signal(inquirer, task, (unsigned)signal);
        return MIN(signal, 0);
    }

    if (!request->route->read)
        return error_set(&request->error, -ENOENT, "task %.64s is not running attached here, for this token",
                         request->job);
    return apply(request);
}

static int take_head(Request *request) {
    HttpRequest *http = request->call.http;
    size_t length = strlen(http_bearer(http));
    int r;

    if (length == 0 || length > BEARER_LENGTH_MAX)
        return error_set(&request->error, -ENOKEY, "send a Refit token as \"Authorization: Bearer TOKEN\"");
    if (!request->route || strlen(request->sandbox) > FULL_NAME_LENGTH_MAX)
        return error_set(&request->error, -ENOENT, "an edge has no route %.16s %.200s; ask the coordinator",
                         http_method(http), http_path(http));

    r = http_check_query(http, request->route->query, &request->error);
    if (r < 0)
        return r;

    return request->route->streams_body ? serve(request)
                                        : http_accept_body(http, BODY_SIZE_MAX, false, &request->error);
}

static int take_body(Request *request) {
    const Buffer *bytes = http_body(request->call.http);
    int r;

    r = http_check_body(request->call.http, &request->error);
    if (r < 0)
        return r;

    r = json_parse(request->body.name, bytes->size > 0 ? bytes->data : "{}",
                   bytes->size > 0 ? bytes->size : strlen("{}"), &request->body.root, &request->error);
    if (r < 0)
        return r;

    return serve(request);
}

static void handle(Front *front, HttpRequest *http, int (*take)(Request *request)) {
    Request *request = request_new(front, http);
    int r = take(request);

    if (r < 0)
        http_fail(http, r, request->error.message);
    if (r <= 0)
        request_free(request);
}

static void on_headers(HttpRequest *http, void *userdata) {
    handle(userdata, http, take_head);
}

static void on_body(HttpRequest *http, void *userdata) {
    handle(userdata, http, take_body);
}

int front_listen(Front *front, sd_event *event, const Address *address, Error *error) {
    int listen_fd = address_listen(address, error);

    if (listen_fd < 0)
        return listen_fd;

    front->server.on_headers = on_headers;
    front->server.on_body = on_body;
    front->server.userdata = front;
    front->server.connections_max = EDGE_CONNECTIONS_MAX;
    front->server.strangers_max = EDGE_STRANGERS_MAX;
    return http_server_start(&front->server, event, listen_fd, error);
}
