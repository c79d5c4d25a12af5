/* Containing whatever is exposed to a CVE, at once. */
#include "coordinator/coverage/containments.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/fleet/containment.h"
#include "lib/base/text.h"

static json_t *describe_containment(const Request *request, const void *record) {
    const Containment *containment = record;

    return JSON_OBJECT({"cve", json_text(containment->cve)},
                       {"policy", json_text(streq(containment->policy, NO_ACCESS_POLICY) ? "" : containment->policy)},
                       {"author", json_text(containment->author)}, {"ordered", json_time(containment->ordered_usec)});
}

static int list_containments(Request *request) {
    const Fleet *fleet = request->api->fleet;
    _cleanup_vector_ Vector containments = map_values(&fleet->containments);
    json_t *list = json_array();
    uint64_t contained = 0;

    VECTOR_FOREACH(const Containment, containment, &containments)
        json_array_append_new(list, describe_containment(request, containment));
    MAP_FOREACH(const Sandbox, sandbox, &fleet->sandboxes)
        contained += sandbox->narrowed_policy != NULL;
    return request_reply(request, 200, JSON_OBJECT({"containments", list}, {"sandboxes", json_count(contained)}));
}

static int render_containments(Request *request, int result, const void *outcome) {
    return list_containments(request);
}

static int contain(Request *request) {
    static const Field fields[] = {{"policy", FIELD_NAME}, {0}};
    const char *policy = NULL;
    int r;

    r = request_read_body(request, fields, &policy);
    if (r < 0)
        return r;

    return cve_contain(request->api->deadlines, request->parameter, policy,
                       request_await(request, render_containments));
}

static int lift(Request *request) {
    return cve_lift_containment(request->api->deadlines, request->parameter,
                                request_await(request, render_containments));
}

const Route containment_routes[] = {
    {"GET", "/v1/containments", MAY_READ_FLEET, list_containments, .is_bulk = true},
    {"PUT", "/v1/containments/*", MAY_OPERATE, contain},
    {"DELETE", "/v1/containments/*", MAY_OPERATE, lift},
    {0},
};
