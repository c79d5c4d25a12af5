#include "coordinator/api/server.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "coordinator/access/sessions.h"
#include "coordinator/api/fairness.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/api/sessions.h"
#include "coordinator/model/paths.h"
#include "coordinator/web/assets.h"
#include "lib/base/text.h"
#include "lib/client/succession.h"

#define JSON_BODY_SIZE_MAX MIB
#define WATCHING_USEC (250 * USEC_PER_MSEC)

#define LONG_HEAD_REPLY \
    "{\"error\": {\"code\": \"too-large\", \"message\": \"the request's head is larger than the limit of 64 KiB\"}}\n"

/* A node gets a new token with each rotation, so what counts is whether it is still enrolled. */
static bool has_lost_access(const Request *request) {
    const Fleet *fleet = request->api->fleet;

    if (request->caller.role == ROLE_NODE)
        return !node_is_enrolled(map_get(&fleet->nodes, request->caller.name));
    return !caller_is_live(fleet, &request->caller);
}

static void check_watched_clients(void *userdata) {
    Api *api = userdata;

    VECTOR_FOREACH(Request, request, &api->watched)
        if (http_client_has_gone(request->http) || has_lost_access(request))
            request->call.is_abandoned = true;
    VECTOR_FOREACH(const Request, request, &api->downloads)
        if (has_lost_access(request))
            http_hang_up(request->http);
}

static int authenticate(Request *request) {
    bool admits_quarantined = streq(http_path(request->http), QUARANTINE_LINK_PATH);
    int r = isempty(http_header(request->http, "Authorization")) ? request_take_session(request) : 0;

    if (r != 0)
        return r;
    return caller_authenticate(request->api->fleet, http_bearer(request->http), admits_quarantined, &request->caller,
                               &request->error);
}

/* If there is none, the response says which methods the path has. */
static int find_route(Request *request, const Route **ret) {
    const Route *const route_tables[] = {
        access_routes,       node_routes,    kernel_routes,      image_routes,     sandbox_routes,
        edge_routes,         preview_routes, rollout_routes,     feed_routes,      policy_routes,
        triage_routes,       cve_routes,     coverage_routes,    secret_routes,    alarm_routes,
        plan_routes,         event_routes,   containment_routes, latency_routes,   metrics_routes,
        session_routes,      audit_routes,   incident_routes,    rotation_routes,  drill_routes,
        posture_routes,      backup_routes,  tenant_routes,      usage_routes,     sandbox_list_routes,
        sandbox_fact_routes, search_routes,  fleet_map_routes,   next_step_routes, host_latency_routes,
        api_task_routes(),
    };
    const char *method = http_method(request->http), *path = http_path(request->http);
    _cleanup_vector_ Vector methods = {0};
    _cleanup_free_ char *allowed = NULL;

    ARRAY_FOREACH(table, route_tables, ELEMENTSOF(route_tables))
        for (const Route *route = *table; route->method; route++) {
            if (!http_path_matches(request->http, route->path, &request->parameter, &request->second_parameter))
                continue;
            if (streq(route->method, method)) {
                *ret = route;
                return 0;
            }
            vector_push(&methods, route->method);
        }

    allowed = strings_join(&methods, ", ");
    if (methods.count > 0)
        http_add_header(request->http, "Allow", allowed);
    return error_set(&request->error, methods.count > 0 ? -ENOSYS : -ENOENT, "there is no route %.16s %.200s", method,
                     path);
}

static int check_route(Request *request) {
    int r;

    request_describe_action(request);
    r = caller_check(&request->caller, request->route->permission, &request->error);
    if (r < 0)
        return r;

    return http_check_query(request->http, request->route->query, &request->error);
}

/* This runs after the body, and after any wait for a turn, because the token may be revoked meanwhile. */
static int admit(Request *request) {
    int r;

    r = authenticate(request);
    if (r < 0)
        return r;

    r = find_route(request, &request->route);
    if (r < 0)
        return r;

    return check_route(request);
}

/* A bulk request keeps its body while it waits. */
static int accept_body(Request *request) {
    const Route *route = request->route;
    uint64_t limit = route->upload_limit;
    int r;

    if (limit == 0)
        return fairness_accept_body(
            request, route->is_bulk ? BULK_BODY_SIZE_MAX : MAX(route->body_limit, JSON_BODY_SIZE_MAX), false);

    if (route->check_upload) {
        r = route->check_upload(request, &limit);
        if (r < 0)
            return r;
    }
    return fairness_accept_body(request, limit, true);
}

/* Even a request for no route counts against its caller. */
static int admit_head(Request *request) {
    int found, r;

    r = authenticate(request);
    if (r < 0) {
        fairness_note_stranger(request->api, request->http);
        return r;
    }

    found = find_route(request, &request->route);
    r = fairness_admit(request);
    if (r < 0)
        return r;

    return found < 0 ? found : check_route(request);
}

/* Unless it fails, the request is its handler's, or has been freed. on_body() makes another. */
static int take_head(Request *request) {
    int r;

    r = admit_head(request);
    if (r < 0)
        return r;

    if (request->route->streams_body)
        return request->route->handle(request);

    r = accept_body(request);
    if (r < 0)
        return r;

    request_free(request);
    return 0;
}

static bool serve_public(const Api *api, HttpRequest *http) {
    if (!streq(http_method(http), "GET") || !streq(http_path(http), SUCCESSION_PATH))
        return assets_serve(http);

    http_respond(http, 200, "application/json", api->fleet->keys->succession);
    return true;
}

static void on_headers(HttpRequest *http, void *userdata) {
    Api *api = userdata;
    Request *request;
    int r;

    if (sign_in_has_route(&api->sign_in, http) || serve_public(api, http)) {
        fairness_note_stranger(api, http);
        return;
    }

    request = request_new(api, http);
    r = take_head(request);
    if (r < 0)
        request_refuse(request, r);
}

static int take_turn(Request *request) {
    int r;

    request->call.is_abandoned = http_client_has_gone(request->http);
    if (request->call.is_abandoned)
        return error_set(&request->error, -ECANCELED, "the client closed its connection");

    r = admit(request);
    if (r < 0)
        return r;

    return request->route->handle(request);
}

static void begin_bulk_request(void *userdata, BulkTurn *turn) {
    Request *request = userdata;
    int r;

    request->turn = turn;
    r = take_turn(request);
    if (r < 0)
        request_fail(request, r);
}

static int take_body(Request *request) {
    int r;

    r = admit(request);
    if (r < 0)
        return r;

    r = http_check_body(request->http, &request->error);
    if (r < 0)
        return r;

    if (!request->route->is_bulk)
        return request->route->handle(request);

    bulk_queue_add(&request->api->bulk, request->caller.owner.hex, request);
    return 0;
}

static void on_body(HttpRequest *http, void *userdata) {
    Api *api = userdata;
    Request *request;
    int r;

    if (sign_in_has_route(&api->sign_in, http)) {
        sign_in_serve(&api->sign_in, http);
        return;
    }

    request = request_new(api, http);
    r = take_body(request);
    if (r < 0)
        request_fail(request, r);
}

int api_listen(Api *api, HttpServer *server, sd_event *event, const Address *address, Error *error) {
    int listen_fd = address_listen(address, error);

    if (listen_fd < 0)
        return listen_fd;

    server->upload_folder = UPLOADS_FOLDER;
    server->on_headers = on_headers;
    server->on_body = on_body;
    server->userdata = api;
    server->strangers_max = API_STRANGERS_MAX;
    server->long_head_reply = LONG_HEAD_REPLY;
    return http_server_start(server, event, listen_fd, error);
}

void api_start(Api *api, sd_event *event) {
    watch_every(&api->watching, event, WATCHING_USEC, check_watched_clients, api);
    api->bulk.begin = begin_bulk_request;
    bulk_queue_start(&api->bulk, event);
    sign_in_start(&api->sign_in, event);
}
