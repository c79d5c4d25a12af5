/* The HTTPS addresses of servers in sandboxes. */
#include "coordinator/fleet/previews.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/fleet/sandboxes.h"
#include "lib/base/text.h"
#include "lib/edge/preview-heads.h"

/* NULL if the coordinator is to serve it. */
static const Edge *choose_edge(const Api *api, const Sandbox *sandbox) {
    _cleanup_vector_ Vector edges = edges_reaching(api->edges, sandbox->placement.node, sandbox->placement.node);

    return edges.count > 0 ? edges.items[0] : NULL;
}

static json_t *describe_preview(const Preview *preview, const char *key) {
    return JSON_OBJECT({"port", json_count(preview->port)}, {"public", json_boolean(isempty(preview->key_hash))},
                       {"url", json_sprintf("https://%s.%s/%s%s", preview->label, preview->origin,
                                            key ? "?" PREVIEW_KEY_PARAMETER "=" : "", text_or(key, ""))},
                       {"created", json_time(preview->created_usec)}, {"expires", json_time(preview->expires_usec)});
}

static int expose(Request *request) {
    static const Field fields[] = {
        {"port", FIELD_COUNT, offsetof(PreviewWish, port), .required = true, .min = 1, .max = UINT16_MAX},
        {"ttl_seconds", FIELD_SECONDS, offsetof(PreviewWish, lifetime_usec), .min = USEC_PER_SEC,
         .max = PREVIEW_USEC_MAX},
        {"public", FIELD_BOOL, offsetof(PreviewWish, is_public)},
        {0},
    };
    PreviewWish wish = {.lifetime_usec = PREVIEW_USEC_DEFAULT};
    Previews *own = &request->api->own_edge->previews;
    _cleanup_free_ char *key = NULL;
    const Edge *edge;
    Sandbox *sandbox;
    Preview *preview;
    json_t *reply;
    int r;

    r = request_read_body(request, fields, &wish);
    if (r < 0)
        return r;

    r = sandbox_find(request->api->fleet, &request->caller, request->parameter, &sandbox, &request->error);
    if (r < 0)
        return r;

    edge = choose_edge(request->api, sandbox);
    wish.origin = edge ? edge->card->preview_origin : own->settings->origin;
    if (!edge) {
        r = previews_listen(own, &request->error);
        if (r < 0)
            return r;
    }

    r = preview_create(request->api->fleet, &request->caller, sandbox, &wish, &preview, &key, &request->error);
    if (r < 0)
        return r;

    reply = describe_preview(preview, key);
    json_object_set_new(reply, "key", json_text(key));
    return request_reply(request, 201, reply);
}

/* A public preview's address is all that it takes to use it, so only those who may run commands see it. */
static int list_previews(Request *request) {
    _cleanup_vector_ Vector previews = {0};
    Sandbox *sandbox;
    json_t *list;
    int r;

    r = sandbox_find(request->api->fleet, &request->caller, request->parameter, &sandbox, &request->error);
    if (r < 0)
        return r;

    list = json_array();
    previews = previews_of(request->api->fleet, sandbox);
    VECTOR_FOREACH(const Preview, preview, &previews) {
        json_t *description = describe_preview(preview, NULL);

        if (caller_check(&request->caller, MAY_RUN, NULL) < 0)
            json_object_set_new(description, "url", json_null());
        json_array_append_new(list, description);
    }
    return request_reply(request, 200, JSON_OBJECT({"previews", list}));
}

static int withdraw(Request *request) {
    Sandbox *sandbox;
    uint64_t port = 0;
    int r;

    r = sandbox_find(request->api->fleet, &request->caller, request->parameter, &sandbox, &request->error);
    if (r < 0)
        return r;

    parse_uint(request->second_parameter, &port);
    r = preview_withdraw(request->api->fleet, &request->caller, sandbox, port, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200, JSON_OBJECT({"port", json_count(port)}));
}

const Route preview_routes[] = {
    {"POST", "/v1/sandboxes/*/previews", MAY_RUN, expose},
    {"GET", "/v1/sandboxes/*/previews", MAY_READ_OWN, list_previews},
    {"DELETE", "/v1/sandboxes/*/previews/*", MAY_RUN, withdraw},
    {0},
};
