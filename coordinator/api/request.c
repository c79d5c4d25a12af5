#include "coordinator/api/request.h"

Request *request_new(Api *api, HttpRequest *http) {
    Request *request = new0(Request);

    request->api = api;
    request->http = http;
    request->call.caller = &request->caller;
    request->call.error = &request->error;
    return request;
}

void request_free(Request *request) {
    if (!request)
        return;

    bulk_turn_end(request->turn);
    vector_remove(&request->api->watched, request);
    document_done(&request->body);
    free(request->parameter);
    free(request->second_parameter);
    free(request->action);
    free(request->arguments);
    free(request);
}

void request_watch_client(Request *request) {
    vector_push(&request->api->watched, request);
}

/* Commands and environments are withheld too, because they may hold secrets. */
static char *describe_arguments(const Request *request) {
    static const char *const withheld[] = {"value",    "environment", "command", "health",
                                           "pre_stop", "signature",   "metadata"};
    _cleanup_json_ json_t *body = json_is_object(request->body.root) ? json_copy(request->body.root) : json_object();

    for (const char *const *name = request->route->query; name && *name; name++)
        if (http_query(request->http, *name))
            json_object_set_new(body, *name, json_text(http_query(request->http, *name)));
    ARRAY_FOREACH(key, withheld, ELEMENTSOF(withheld))
        if (json_object_get(body, *key))
            json_object_set_new(body, *key, json_text("(withheld)"));
    return json_object_size(body) > 0 ? json_format(body, false) : NULL;
}

void request_describe_action(Request *request) {
    if (!request->action)
        request->action = xasprintf("%s %s", request->route->method, request->route->path);

    free(request->arguments);
    request->arguments = describe_arguments(request);
    request->caller.action = request->action;
    request->caller.detail = request->arguments;
}
