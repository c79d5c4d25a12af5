#include "coordinator/api/api.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "coordinator/api/sessions.h"
#include "coordinator/fleet/tokens.h"
#include "coordinator/web/assets.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/client/succession.h"
#include "lib/link/link.h"

#define IMAGE_THREADS 2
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

static const struct {
    int code;
    unsigned status;
    const char *name;
} failures[] = {
    {-EINVAL, 400, "invalid"},
    {-ENOKEY, 401, "unauthenticated"},
    {-EACCES, 403, "forbidden"},
    {-ENOENT, 404, "not-found"},
    {-ENOSYS, 405, "no-such-method"},
    {-EEXIST, 409, "exists"},
    {-EBUSY, 409, "conflict"},
    {-EFBIG, 413, "too-large"},
    {-ENOTCONN, 502, "unreachable"},
    {-EAGAIN, 503, "busy"},
    {0, 500, "internal"},
};

typedef struct Answer {
    HttpRequest *http;
    unsigned status;
    char *text;
    const char *content_type;
    BulkTurn *turn;
} Answer;

void request_free(Request *request) {
    if (!request)
        return;

    bulk_turn_end(request->turn);
    vector_remove(&request->api->watched, request);
    document_done(&request->body);
    free(request->parameter);
    free(request->second_parameter);
    free(request);
}

void request_watch_client(Request *request) {
    vector_push(&request->api->watched, request);
}

/* A node's token changes with each rotation, so its own standing counts. */
static bool has_lost_access(const Request *request) {
    const Fleet *fleet = request->api->fleet;
    const Token *token = map_get(&fleet->tokens, request->caller.token_hash.hex);

    if (request->caller.role == ROLE_NODE)
        return !node_is_enrolled(map_get(&fleet->nodes, request->caller.name));
    return !token || token_has_expired(token, now_realtime());
}

static void check_watched_clients(void *userdata) {
    Api *api = userdata;

    VECTOR_FOREACH(Request, request, &api->watched)
        if (http_client_has_gone(request->http) || has_lost_access(request))
            request->is_abandoned = true;
    VECTOR_FOREACH(const Request, request, &api->downloads)
        if (has_lost_access(request))
            http_hang_up(request->http);
}

static void send_answer(void *userdata) {
    _cleanup_free_ Answer *answer = userdata;

    http_on_closed(answer->http, bulk_turn_end, answer->turn);
    http_respond(answer->http, answer->status, answer->content_type, answer->text);
    free(answer->text);
}

/* Takes `text`. */
static Answer *make_text_answer(Request *request, unsigned status, const char *content_type, char *text) {
    Answer *answer = new0(Answer);

    *answer = (Answer){
        .http = request->http,
        .status = status,
        .text = text,
        .content_type = content_type,
        .turn = TAKE_PTR(request->turn),
    };
    if (answer->turn)
        bulk_turn_reply(answer->turn, strlen(text));
    return answer;
}

/* Takes `body`. */
static char *format_body(json_t *body) {
    _cleanup_free_ char *text = json_format(body, false);

    json_decref(body);
    return xasprintf("%s\n", text);
}

/* Takes `body`. */
static Answer *make_answer(Request *request, unsigned status, json_t *body) {
    return make_text_answer(request, status, "application/json", format_body(body));
}

static Answer *make_failure(Request *request, int code) {
    size_t i = 0;

    while (failures[i].code != code && failures[i].code != 0)
        i++;
    if (failures[i].code == 0 && !request->is_abandoned)
        log_error("%s %s: %s", http_method(request->http), http_path(request->http), request->error.message);

    return make_answer(
        request, failures[i].status,
        json_build("{s{ss so}}", "error", "code", failures[i].name, "message", json_text(request->error.message)));
}

static int reply_with_answer(Request *request, Answer *answer) {
    if (request->route->is_gauge && store_has_every_deed(request->api->store))
        send_answer(answer);
    else
        store_after_commit(request->api->store, send_answer, answer);
    request_free(request);
    return 0;
}

int request_reply(Request *request, unsigned status, json_t *body) {
    request_audit(request, body);
    return reply_with_answer(request, make_answer(request, status, body));
}

void request_fail(Request *request, int code) {
    store_after_commit(request->api->store, send_answer, make_failure(request, code));
    request_free(request);
}

int request_reply_text(Request *request, const char *content_type, const char *text) {
    return reply_with_answer(request, make_text_answer(request, 200, content_type, xstrdup(text)));
}

static void end_download(void *userdata) {
    Request *request = userdata;

    vector_remove(&request->api->downloads, request);
    request_free(request);
}

int request_reply_file(Request *request, const char *folder, const char *name) {
    _cleanup_free_ char *path = path_join(folder, name);
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return error_set(&request->error, -EIO, "cannot open the coordinator's %s: %s", path, strerror(errno));

    http_respond_file(request->http, TAKE_FD(fd), (uint64_t)status.st_size, end_download, request);
    request->download_usec = now_monotonic();
    vector_push(&request->api->downloads, request);
    return 0;
}

int request_parse_body(Request *request) {
    const Buffer *bytes = http_body(request->http);

    request->body.name = "the request";
    if (bytes->size > 0)
        return json_parse(request->body.name, bytes->data, bytes->size, &request->body.root, &request->error);

    request->body.root = json_object();
    return 0;
}

int request_read_body(Request *request, const Field *fields, void *target) {
    return request_parse_body(request) ?: schema_read(&request->body, fields, target, &request->error);
}

int request_check_name(Request *request) {
    if (!name_is_valid(request->parameter))
        return error_set(&request->error, -EINVAL, "a name must be " NAME_RULE);
    return 0;
}

int request_query_choice(Request *request, const char *name, const char *const *choices) {
    const char *value = http_query(request->http, name);
    int index = value ? name_lookup(choices, value) : 0;
    _cleanup_strings_ Vector known = {0};
    _cleanup_free_ char *list = NULL;

    if (index >= 0)
        return index;

    strings_add_all(&known, choices);
    list = strings_join(&known, ", ");
    return error_set(&request->error, -EINVAL, "\"%s\" must be one of: %s", name, list);
}

int request_query_flag(Request *request, const char *name, bool *ret) {
    int r = request_query_choice(request, name, QUERY("false", "true"));

    if (r >= 0 && http_query(request->http, name))
        *ret = r;
    return r;
}

int request_query_count(Request *request, const char *name, uint64_t min, uint64_t max, uint64_t *ret) {
    const char *value = http_query(request->http, name);
    uint64_t count = *ret;

    if (value && (parse_uint(value, &count) < 0 || count < min || count > max))
        return error_set(&request->error, -EINVAL, "\"%s\" must be a number from %" PRIu64 " to %" PRIu64, name, min,
                         max);

    *ret = count;
    return 0;
}

int request_query_time(Request *request, const char *name, usec_t *ret) {
    const char *value = http_query(request->http, name);

    if (value && parse_time(value, ret) < 0)
        return error_set(&request->error, -EINVAL, "\"%s\" must be a date such as 2026-08-01, or an RFC 3339 time",
                         name);
    return 0;
}

/* Every reply with verdicts has "warnings", and the advisor does not know how the feeds are faring. */
static json_t *list_feed_warnings(const Fleet *fleet) {
    json_t *warnings = json_array();

    MAP_FOREACH(const FeedSource, source, &fleet->feeds)
        if (!isempty(source->error))
            json_array_append_new(warnings,
                                  json_sprintf("Feed %s may be stale. It has not synced since %.19sZ: %s", source->name,
                                               FORMAT_TIME(source->synced_usec), source->error));
    return warnings;
}

/* A reply can be megabytes, so it is written out here and not on the loop. */
static void run_errand(void *job) {
    Errand *errand = job;

    errand->result = errand->run(errand);
    if (errand->result >= 0 && !errand->finish) {
        json_array_extend(json_at(errand->reply, "warnings"), errand->feed_warnings);
        errand->text = format_body(TAKE_PTR(errand->reply));
    }
}

static void finish_errand(void *job) {
    _cleanup_free_ Errand *errand = job;
    Request *request = errand->request;

    json_decref(errand->feed_warnings);
    if (errand->release)
        errand->release(errand);

    if (errand->result >= 0 && errand->finish)
        errand->result = errand->finish(errand);
    else if (errand->result >= 0) {
        request_audit(request, NULL);
        reply_with_answer(request, make_text_answer(request, 200, "application/json", errand->text));
    }

    if (errand->result < 0)
        request_fail(request, errand->result);
}

int request_ask_advisor(Errand *errand) {
    errand->feed_warnings = list_feed_warnings(errand->request->api->fleet);
    advisor_submit(errand->request->api->advisor, run_errand, finish_errand, errand);
    return 0;
}

/* Whatever its token may do, a session may only look, and end itself. */
static bool take_session(Request *request) {
    const char *method = http_method(request->http);
    bool may = streq(method, "GET") || (streq(method, "DELETE") && streq(http_path(request->http), "/v1/session"));
    const Token *token = may ? session_find_token(request) : NULL;

    if (!token || token_has_expired(token, now_realtime()))
        return false;

    request->caller.role = ROLE_VIEWER;
    STRING_COPY(request->caller.name, token->name);
    STRING_COPY(request->caller.token_hash.hex, token->hash);
    return true;
}

static int authenticate(Request *request) {
    const char *header = http_header(request->http, "Authorization") ?: "";
    const Fleet *fleet = request->api->fleet;
    Caller *caller = &request->caller;
    const Token *token;
    const Node *node;

    if (isempty(header) && take_session(request))
        return 0;
    if (strncasecmp(header, "Bearer ", strlen("Bearer ")) != 0 ||
        token_parse(header + strlen("Bearer "), &caller->token_hash, NULL) < 0)
        return error_set(&request->error, -ENOKEY, "send a Refit token as \"Authorization: Bearer TOKEN\"");

    token = map_get(&fleet->tokens, caller->token_hash.hex);
    node = map_get(&fleet->nodes_by_token, caller->token_hash.hex);

    if (!node && streq(http_path(request->http), QUARANTINE_LINK_PATH))
        node = map_get(&fleet->quarantined_by_token, caller->token_hash.hex);
    if (!token && !node)
        return error_set(&request->error, -ENOKEY, "this token is unknown, or was revoked");
    if (token && token_has_expired(token, now_realtime()))
        return error_set(&request->error, -ENOKEY, "this token expired at %s", FORMAT_TIME(token->expires_usec));

    caller->role = token ? token->role : ROLE_NODE;
    caller->round = token ? token->round : 0;
    STRING_COPY(caller->name, token ? token->name : node->name);
    STRING_COPY(caller->id.hex, token ? token->id : "");
    return 0;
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

static int admit(Request *request, const Route **ret) {
    const char *unknown;
    int r;

    r = authenticate(request);
    if (r >= 0)
        r = find_route(request, ret);
    if (r < 0)
        return r;

    if (!((*ret)->roles & BIT(request->caller.role)))
        return error_set(&request->error, -EACCES, "a %s token may not %s %s",
                         request->caller.role == ROLE_NODE ? "node" : role_names[request->caller.role], (*ret)->method,
                         (*ret)->path);

    request->route = *ret;
    unknown = http_unknown_query(request->http, (*ret)->query);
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

/* Nobody gets to send a body without the right to the route. */
static void on_headers(HttpRequest *http, void *userdata) {
    Request *request;
    const Route *route;
    int r;

    if (assets_serve(http))
        return;
    if (streq(http_method(http), "GET") && streq(http_path(http), SUCCESSION_PATH)) {
        http_respond(http, 200, "application/json", ((const Api *)userdata)->fleet->keys->succession);
        return;
    }

    request = xmemdup(&(Request){userdata, http}, sizeof(Request));
    r = admit(request, &route);
    if (r >= 0 && route->streams_body && (r = route->handle(request)) >= 0)
        return;

    if (r >= 0)
        r = http_accept_body(http, choose_body_limit(route), route->upload_limit > 0, &request->error);
    if (r < 0)
        send_answer(make_failure(request, r));
    request_free(request);
}

/* Admitted once more, because the token may have been revoked while the request waited. */
static void begin_bulk_request(void *userdata, BulkTurn *turn) {
    Request *request = userdata;
    const Route *route;
    int r;

    request->turn = turn;
    request->is_abandoned = http_client_has_gone(request->http);
    if (request->is_abandoned)
        r = error_set(&request->error, -ECANCELED, "the client closed its connection");
    else
        r = admit(request, &route);
    if (r >= 0)
        r = request->route->handle(request);
    if (r < 0)
        request_fail(request, r);
}

/* Admitted afresh, because the token may have been revoked while the body was on its way. */
static void on_body(HttpRequest *http, void *userdata) {
    Request *request = xmemdup(&(Request){userdata, http}, sizeof(Request));
    const Route *route;
    int r;

    r = admit(request, &route);
    if (r >= 0)
        r = http_check_body(http, &request->error);
    if (r >= 0 && route->is_bulk)
        bulk_queue_add(&request->api->bulk, request->caller.token_hash.hex, request);
    else if (r >= 0)
        r = route->handle(request);
    if (r < 0)
        request_fail(request, r);
}

int api_start(Api *api, sd_event *event, int listen_fd, Error *error) {
    api->kernel_worker = worker_new(event, 1);
    api->image_worker = worker_new(event, IMAGE_THREADS);
    api->backup_worker = worker_new(event, 1);
    watch_every(&api->watching, event, WATCHING_USEC, check_watched_clients, api);

    api->bulk.begin = begin_bulk_request;
    bulk_queue_start(&api->bulk, event);

    api->server.on_headers = on_headers;
    api->server.on_body = on_body;
    api->server.userdata = api;
    api->server.long_head_reply = LONG_HEAD_REPLY;
    return http_server_start(&api->server, event, listen_fd, error);
}
