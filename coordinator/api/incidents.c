/* Incidents, and putting sandboxes and nodes into quarantine and out of it. */
#include "coordinator/incident/incidents.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/describe.h"
#include "coordinator/api/lists.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/fleet/selector.h"
#include "coordinator/incident/targets.h"
#include "coordinator/journal/audit.h"
#include "coordinator/link/exhibits.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"

static int list_incidents(Request *request) {
    _cleanup_(keyed_list_done) KeyedList list = {0};

    VECTOR_FOREACH(const Incident, incident, &request->api->fleet->incidents)
        keyed_list_add(&list, xasprintf(KEY_NUMBER, ~incident->id), incident);
    return request_reply_list(request, "incidents", &list.records, describe_incident);
}

static int read_text(Request *request, const char *key, uint64_t limit, const char **text) {
    const Field fields[] = {{key, FIELD_TEXT, .required = true, .max = limit}, {0}};
    int r;

    r = request_read_body(request, fields, text);
    if (r < 0)
        return r;

    if (isempty(*text))
        return document_error(&request->body, key, &request->error, "must not be empty");
    return 0;
}

static int open_incident(Request *request) {
    const char *title = NULL;
    Incident *incident;
    int r;

    r = read_text(request, "title", INCIDENT_TITLE_MAX, &title);
    if (r < 0)
        return r;

    r = incident_open(request->api->fleet, &request->caller, title, &incident, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 201, describe_incident(request, incident));
}

static int show_incident(Request *request) {
    Incident *incident;
    int r;

    r = incident_find(request->api->fleet, request->parameter, &incident, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_incident(request, incident));
}

static int add_note(Request *request) {
    const char *text = NULL;
    Incident *incident;
    int r;

    r = read_text(request, "text", AUDIT_DETAIL_MAX, &text);
    if (r < 0)
        return r;

    r = incident_find(request->api->fleet, request->parameter, &incident, &request->error);
    if (r < 0)
        return r;

    r = incident_note(request->api->fleet, &request->caller, incident, text, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 201, describe_incident(request, incident));
}

static int close_incident(Request *request) {
    const char *resolution = NULL;
    Incident *incident;
    int r;

    r = read_text(request, "resolution", AUDIT_DETAIL_MAX, &resolution);
    if (r < 0)
        return r;

    r = incident_find(request->api->fleet, request->parameter, &incident, &request->error);
    if (r < 0)
        return r;

    r = incident_close(request->api->fleet, &request->caller, incident, resolution, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_incident(request, incident));
}

static const Field release_fields[] = {
    {"stopped", FIELD_BOOL, offsetof(QuarantineRequest, stays_stopped)},
    {"sandbox", FIELD_TEXT, offsetof(QuarantineRequest, sandbox), .max = FULL_NAME_LENGTH_MAX},
    {"selector", FIELD_TEXT, offsetof(QuarantineRequest, selector), .max = SELECTOR_LENGTH_MAX},
    {"node", FIELD_NAME, offsetof(QuarantineRequest, node)},
    {"reason", FIELD_TEXT, offsetof(QuarantineRequest, reason), .max = INCIDENT_TITLE_MAX},
    {"incident", FIELD_COUNT, offsetof(QuarantineRequest, incident), .min = 1, .max = INT64_MAX},
    {0},
};

/* All but "stopped". */
static const Field *const quarantine_fields = release_fields + 1;

static int reply_with_targets(Request *request, const Targets *targets) {
    json_t *names = json_array();

    VECTOR_FOREACH(const Sandbox, sandbox, &targets->sandboxes)
        json_array_append_new(names, json_text(sandbox->name));
    return request_reply(request, 200,
                         JSON_OBJECT({"incident", targets->incident ? json_count(targets->incident->id) : json_null()},
                                     {"node", json_text(targets->node ? targets->node->name : NULL)},
                                     {"node_told", json_boolean(targets->node_is_told)}, {"sandboxes", names}));
}

static int quarantine(Request *request) {
    _cleanup_(targets_done) Targets targets = {0};
    QuarantineRequest wanted = {0};
    int r;

    r = request_read_body(request, quarantine_fields, &wanted);
    if (r < 0)
        return r;

    r = targets_quarantine(request->api->fleet, &request->caller, &wanted, &targets, &request->error);
    if (r < 0)
        return r;

    return reply_with_targets(request, &targets);
}

static int release(Request *request) {
    _cleanup_(targets_done) Targets targets = {0};
    QuarantineRequest wanted = {0};
    int r;

    r = request_read_body(request, release_fields, &wanted);
    if (r < 0)
        return r;

    r = targets_release(request->api->fleet, &request->caller, &wanted, &targets, &request->error);
    if (r < 0)
        return r;

    return reply_with_targets(request, &targets);
}

static int render_exhibit(Request *request, int result, const void *outcome) {
    const NodeReply *reply = outcome;
    _cleanup_free_ char *data = reply->data.len > 0 ? base64_encode(reply->data.data, reply->data.len) : xstrdup("");

    return request_reply(request, 200,
                         JSON_OBJECT({"offset", json_count(reply->offset)}, {"size", json_count(reply->size)},
                                     {"data", json_string_nocheck(data)}));
}

static int read_exhibit(Request *request) {
    uint64_t offset = 0;
    Sandbox *sandbox;
    int r;

    r = sandbox_find(request->api->fleet, &request->caller, request->parameter, &sandbox, &request->error);
    if (r < 0)
        return r;

    r = request_query_count(request, "offset", 0, INT64_MAX, &offset);
    if (r < 0)
        return r;

    return exhibit_read(request->api->node_requests, sandbox, request->second_parameter, offset,
                        request_await(request, render_exhibit));
}

const Route incident_routes[] = {
    {"GET", "/v1/incidents", MAY_READ_FLEET, list_incidents, QUERY(PAGING, "state", "drill"), .is_bulk = true},
    {"POST", "/v1/incidents", MAY_OPERATE, open_incident},
    {"GET", "/v1/incidents/*", MAY_READ_FLEET, show_incident},
    {"POST", "/v1/incidents/*/notes", MAY_OPERATE, add_note},
    {"POST", "/v1/incidents/*/close", MAY_OPERATE, close_incident},
    {"POST", "/v1/quarantines", MAY_OPERATE, quarantine},
    {"POST", "/v1/releases", MAY_OPERATE, release},
    {"GET", "/v1/sandboxes/*/exhibits/*", MAY_OPERATE, read_exhibit, QUERY("offset")},
    {0},
};
