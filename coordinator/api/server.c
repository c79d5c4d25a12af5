#include "coordinator/api/server.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "coordinator/access/sessions.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/api/sessions.h"
#include "coordinator/web/assets.h"
#include "lib/base/text.h"
#include "lib/client/succession.h"

#define JSON_BODY_SIZE_MAX MIB
#define BEARER_PREFIX "Bearer "
#define WATCHING_USEC (250 * USEC_PER_MSEC)

#define LONG_HEAD_REPLY \
    "{\"error\": {\"code\": \"too-large\", \"message\": \"the request's head is larger than the limit of 64 KiB\"}}\n"

static const Route *const route_tables[] = {
    access_routes,   node_routes,    kernel_routes,  image_routes,  sandbox_routes,  exec_routes,
    file_routes,     rollout_routes, feed_routes,    policy_routes, triage_routes,   cve_routes,
    coverage_routes, secret_routes,  alarm_routes,   plan_routes,   event_routes,    containment_routes,
    latency_routes,  metrics_routes, session_routes, audit_routes,  incident_routes, rotation_routes,
    drill_routes,    posture_routes, backup_routes,
};

/* A node gets a new token with each rotation, so what counts is whether it is still enrolled. */
static bool has_lost_access(const Request *request) {
    const Fleet *fleet = request->api->fleet;

    if (request->caller.role == ROLE_NODE)
        return !node_is_enrolled(map_get(&fleet->nodes, request->caller.name));
    return !token_hash_is_live(fleet, &request->caller.token_hash);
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

/* Whatever its token may do, a session may only read, and end itself. */
static bool take_session(Request *request) {
    const char *method = http_method(request->http), *cookie = http_cookie(request->http, SESSION_COOKIE);
    bool signs_out = streq(method, "DELETE") && streq(http_path(request->http), "/v1/session");

    return cookie && (streq(method, "GET") || signs_out) &&
           session_authenticate(request->api->fleet, request->api->keys, cookie, &request->caller);
}

static int authenticate(Request *request) {
    const char *header = text_or(http_header(request->http, "Authorization"), "");
    bool is_bearer = strncasecmp(header, BEARER_PREFIX, strlen(BEARER_PREFIX)) == 0;
    bool admits_quarantined = streq(http_path(request->http), QUARANTINE_LINK_PATH);

    if (isempty(header) && take_session(request))
        return 0;
    return caller_authenticate(request->api->fleet, is_bearer ? header + strlen(BEARER_PREFIX) : "", admits_quarantined,
                               &request->caller, &request->error);
}

/* A pattern has up to two "*"s, and each matches one segment. */
static bool match_path(const char *pattern, const char *path, Request *request) {
    char **parameters[] = {&request->parameter, &request->second_parameter};

    ARRAY_FOREACH(parameter, parameters, ELEMENTSOF(parameters)) {
        size_t before = strcspn(pattern, "*"), length;

        if (pattern[before] == '\0')
            break;
        if (strncmp(pattern, path, before) != 0 || (length = strcspn(path + before, "/")) == 0)
            return false;

        free(**parameter);
        **parameter = xstrndup(path + before, length);
        pattern += before + 1;
        path += before + length;
    }
    return streq(pattern, path);
}

static int find_route(Request *request, const Route **ret) {
    const char *method = http_method(request->http), *path = http_path(request->http);
    bool path_is_known = false;

    ARRAY_FOREACH(table, route_tables, ELEMENTSOF(route_tables))
        for (const Route *route = *table; route->method; route++) {
            if (!match_path(route->path, path, request))
                continue;

            path_is_known = true;
            if (streq(route->method, method)) {
                *ret = route;
                return 0;
            }
        }
    return error_set(&request->error, path_is_known ? -ENOSYS : -ENOENT, "there is no route %.16s %.200s", method,
                     path);
}

/* This runs before the body, after it, and after any wait for a turn, because the token may be revoked meanwhile. */
static int admit(Request *request) {
    const char *unknown;
    int r;

    r = authenticate(request);
    if (r < 0)
        return r;

    r = find_route(request, &request->route);
    if (r < 0)
        return r;

    request_describe_action(request);
    r = caller_check(&request->caller, request->route->permission, &request->error);
    if (r < 0)
        return r;

    unknown = http_unknown_query(request->http, request->route->query);
    if (unknown)
        return error_set(&request->error, -EINVAL, "this route has no parameter \"%.64s\"", unknown);
    return 0;
}

/* A bulk request keeps its body while it waits. */
static uint64_t choose_body_limit(const Route *route) {
    if (route->upload_limit > 0)
        return route->upload_limit;
    return route->is_bulk ? BULK_BODY_SIZE_MAX : JSON_BODY_SIZE_MAX;
}

/* Unless it fails, the request is its handler's, or has been freed. on_body() makes another. */
static int take_head(Request *request) {
    int r;

    r = admit(request);
    if (r < 0)
        return r;

    if (request->route->streams_body)
        return request->route->handle(request);

    r = http_accept_body(request->http, choose_body_limit(request->route), request->route->upload_limit > 0,
                         &request->error);
    if (r < 0)
        return r;

    request_free(request);
    return 0;
}

static void on_headers(HttpRequest *http, void *userdata) {
    Api *api = userdata;
    Request *request;
    int r;

    if (assets_serve(http))
        return;
    if (streq(http_method(http), "GET") && streq(http_path(http), SUCCESSION_PATH)) {
        http_respond(http, 200, "application/json", api->fleet->keys->succession);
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

    bulk_queue_add(&request->api->bulk, request->caller.token_hash.hex, request);
    return 0;
}

static void on_body(HttpRequest *http, void *userdata) {
    Request *request = request_new(userdata, http);
    int r = take_body(request);

    if (r < 0)
        request_fail(request, r);
}

int api_start(Api *api, sd_event *event, int listen_fd, Error *error) {
    watch_every(&api->watching, event, WATCHING_USEC, check_watched_clients, api);

    api->bulk.begin = begin_bulk_request;
    bulk_queue_start(&api->bulk, event);

    api->server.on_headers = on_headers;
    api->server.on_body = on_body;
    api->server.userdata = api;
    api->server.long_head_reply = LONG_HEAD_REPLY;
    return http_server_start(&api->server, event, listen_fd, error);
}
