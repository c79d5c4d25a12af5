/* Incidents, and putting sandboxes and nodes into quarantine and out of it. */
#include "coordinator/api/api.h"
#include "coordinator/fleet/nodes.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/fleet/selector.h"
#include "coordinator/incident/quarantine.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"

#define TITLE_LENGTH_MAX 300

json_t *describe_incident(const Request *request, const void *record) {
    const Incident *incident = record;
    _cleanup_strings_ Vector nodes = list_split(incident->nodes), secrets = list_split(incident->secrets);
    uint64_t quarantined = 0, frozen = 0;

    MAP_FOREACH(const Sandbox, sandbox, &request->api->fleet->quarantined) {
        quarantined += sandbox->incident == incident->id;
        frozen += sandbox->incident == incident->id && sandbox->state == SANDBOX_REPORT__STATE__FROZEN;
    }

    return JSON_OBJECT({"id", json_count(incident->id)}, {"title", json_text(incident->title)},
                       {"state", json_text(incident->closed_usec > 0 ? "closed" : "open")},
                       {"drill", json_boolean(incident_is_drill(incident))}, {"author", json_text(incident->author)},
                       {"opened", json_time(incident->opened_usec)}, {"closed", json_time(incident->closed_usec)},
                       {"resolution", json_text(incident->resolution)}, {"quarantined", json_count(quarantined)},
                       {"frozen", json_count(frozen)}, {"nodes", json_texts(&nodes)}, {"secrets", json_texts(&secrets)},
                       {"result", json_loads(incident->drill_result, 0, NULL) ?: json_null()});
}

static int list_incidents(Request *request) {
    _cleanup_(keyed_list_done) KeyedList list = {0};

    VECTOR_FOREACH(const Incident, incident, &request->api->fleet->incidents)
        keyed_list_add(&list, xasprintf(KEY_NUMBER, ~incident->id), incident);
    return request_reply_list(request, "incidents", &list.records, describe_incident);
}

static int read_text(Request *request, const char *key, uint64_t limit, const char **ret) {
    int r = request_read_body(request, (const Field[]){{key, FIELD_TEXT, 0, true, .max = limit}, {0}}, ret);

    return r >= 0 && isempty(*ret) ? document_error(&request->body, key, &request->error, "must not be empty") : r;
}

static int open_incident(Request *request) {
    const char *title = NULL;
    int r = read_text(request, "title", TITLE_LENGTH_MAX, &title);

    return r
               ?: request_reply(request, 201,
                                describe_incident(request, incident_open(request->api->fleet, title, NULL,
                                                                         request->caller.name, now_realtime())));
}

static int show_incident(Request *request) {
    Incident *incident;

    return incident_find(request->api->fleet, request->parameter, &incident, &request->error)
               ?: request_reply(request, 200, describe_incident(request, incident));
}

/* A closed one still takes notes, since much is learned afterwards. */
static int add_note(Request *request) {
    const char *text = NULL;
    Incident *incident;
    int r;

    r = read_text(request, "text", AUDIT_DETAIL_MAX, &text);
    if (r >= 0)
        r = incident_find(request->api->fleet, request->parameter, &incident, &request->error);
    if (r < 0)
        return r;

    audit_add(request->api->fleet, &(Deed){request->caller.name, "note", "incident", text, incident->id},
              now_realtime());
    return request_reply(request, 201, describe_incident(request, incident));
}

static int close_incident(Request *request) {
    Fleet *fleet = request->api->fleet;
    const char *resolution = NULL;
    Incident *incident;
    int r;

    r = read_text(request, "resolution", AUDIT_DETAIL_MAX, &resolution)
            ?: incident_find(fleet, request->parameter, &incident, &request->error);
    r = r ?: incident_close(fleet, incident, resolution, request->caller.name, now_realtime(), &request->error);
    return r ?: request_reply(request, 200, describe_incident(request, incident));
}

int request_choose_incident(Request *request, uint64_t id, Incident **ret) {
    const Fleet *fleet = request->api->fleet;

    if (id > fleet->incidents.count)
        return error_set(&request->error, -ENOENT, "there is no incident %" PRIu64 "; see `refit incident list`", id);

    *ret = id > 0 ? fleet->incidents.items[id - 1] : incident_current(fleet, NULL);
    if (*ret && (*ret)->closed_usec > 0)
        return error_set(&request->error, -EBUSY, "incident %" PRIu64 " is closed", id);
    return 0;
}

typedef struct Targets {
    const char *sandbox, *selector, *node_name, *reason;
    uint64_t incident;
    bool stays_stopped;

    Node *node;
    bool node_is_told;
    Vector sandboxes;
} Targets;

static void targets_done(Targets *targets) {
    vector_done(&targets->sandboxes);
}

static const Field target_fields[] = {
    {"stopped", FIELD_BOOL, offsetof(Targets, stays_stopped)},
    {"sandbox", FIELD_NAME, offsetof(Targets, sandbox)},
    {"selector", FIELD_TEXT, offsetof(Targets, selector), .max = SELECTOR_LENGTH_MAX},
    {"node", FIELD_NAME, offsetof(Targets, node_name)},
    {"reason", FIELD_TEXT, offsetof(Targets, reason), .max = TITLE_LENGTH_MAX},
    {"incident", FIELD_COUNT, offsetof(Targets, incident), .min = 1, .max = INT64_MAX},
    {0},
};

/* A release picks among those in quarantine, and may name only their incident. */
static int read_targets(Request *request, bool is_release, Targets *targets) {
    const Fleet *fleet = request->api->fleet;
    int r = request_read_body(request, target_fields + !is_release, targets);
    int ways = (targets->sandbox != NULL) + (targets->selector != NULL) + (targets->node_name != NULL);

    if (r >= 0 && (ways > 1 || (ways == 0 && !(is_release && targets->incident > 0))))
        return error_set(&request->error, -EINVAL, "name one of a sandbox, a selector and a node");
    if (r >= 0 && targets->selector)
        r = selector_check(targets->selector, &request->error);
    if (r >= 0 && targets->node_name)
        r = node_find(fleet, targets->node_name, &targets->node, &request->error);
    if (r < 0)
        return r;

    MAP_FOREACH(Sandbox, sandbox, is_release ? &fleet->quarantined : &fleet->sandboxes)
        if ((!targets->sandbox || streq(sandbox->name, targets->sandbox)) &&
            (!targets->node || streq(sandbox->node, targets->node->name)) &&
            (!targets->selector || selector_matches(targets->selector, sandbox->labels)) &&
            (!is_release || targets->incident == 0 || sandbox->incident == targets->incident) &&
            sandbox->goal != SANDBOX_SPEC__GOAL__REMOVED)
            vector_push(&targets->sandboxes, sandbox);

    if (targets->sandboxes.count == 0 && !targets->node)
        return error_set(&request->error, -ENOENT, "no sandbox%s matches; see `refit sandbox list`",
                         is_release ? " in quarantine" : "");
    return 0;
}

static int reply_with_targets(Request *request, const Targets *targets, const Incident *incident) {
    json_t *names = json_array();

    VECTOR_FOREACH(const Sandbox, sandbox, &targets->sandboxes)
        json_array_append_new(names, json_text(sandbox->name));
    return request_reply(request, 200,
                         JSON_OBJECT({"incident", incident ? json_count(incident->id) : json_null()},
                                     {"node", json_text(targets->node_name)},
                                     {"node_told", json_boolean(targets->node_is_told)}, {"sandboxes", names}));
}

/* The open incident that holds them all already, or 0. */
static uint64_t find_shared_incident(const Fleet *fleet, const Targets *targets) {
    uint64_t id = targets->node ? 0 : ((const Sandbox *)targets->sandboxes.items[0])->incident;
    const Incident *incident = id > 0 ? fleet->incidents.items[id - 1] : NULL;

    VECTOR_FOREACH(const Sandbox, sandbox, &targets->sandboxes)
        if (sandbox->incident != id)
            return 0;
    return incident && incident->closed_usec == 0 ? id : 0;
}

static int quarantine(Request *request) {
    _cleanup_(targets_done) Targets targets = {0};
    Response response = {.actor = request->caller.name, .now = now_realtime()};
    _cleanup_free_ char *title = NULL;
    Fleet *fleet = request->api->fleet;
    int r;

    r = read_targets(request, false, &targets);
    if (r >= 0)
        r = request_choose_incident(request, targets.incident ?: find_shared_incident(fleet, &targets),
                                    &response.incident);
    if (r < 0)
        return r;
    if (targets.node && targets.node->service == NODE_RETIRED)
        return error_set(&request->error, -EBUSY, "node %s is retired, and its keys are refused already",
                         targets.node_name);

    /* Whatever is filed under a drill is released and removed when that ends. */
    VECTOR_FOREACH(const Sandbox, sandbox, &targets.sandboxes)
        if (response.incident && incident_is_drill(response.incident) && sandbox->drill != response.incident->id)
            return error_set(&request->error, -EINVAL, "a drill may quarantine only its own sandboxes");
    if (targets.node && response.incident && incident_is_drill(response.incident))
        return error_set(&request->error, -EINVAL, "a drill may quarantine only its own sandboxes");

    title = xasprintf("Quarantine of %.200s", targets.sandbox ?: targets.selector ?: targets.node_name);
    response.reason = targets.reason;
    response.incident =
        response.incident ?: incident_open(fleet, targets.reason ?: title, NULL, response.actor, response.now);
    targets.node_is_told = targets.node && targets.node->session && node_is_enrolled(targets.node) &&
                           !node_is_silent(targets.node, clock_now());
    if (targets.node)
        quarantine_node(fleet, targets.node, &response);
    VECTOR_FOREACH(Sandbox, sandbox, &targets.sandboxes)
        quarantine_sandbox(fleet, sandbox, &response);
    return reply_with_targets(request, &targets, response.incident);
}

static int release(Request *request) {
    _cleanup_(targets_done) Targets targets = {0};
    Fleet *fleet = request->api->fleet;
    int r = read_targets(request, true, &targets);

    if (r >= 0 && targets.node && !node_is_enrolled(targets.node))
        return error_set(&request->error, -EBUSY, "node %s returns only with a new join token; see `refit node token`",
                         targets.node_name);
    VECTOR_FOREACH(const Sandbox, sandbox, &targets.sandboxes)
        r = r ?: quarantine_check_release(fleet, sandbox, &request->error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(Sandbox, sandbox, &targets.sandboxes)
        quarantine_release(fleet, sandbox, targets.stays_stopped,
                           &(Response){NULL, request->caller.name, targets.reason, now_realtime()});
    return reply_with_targets(request, &targets, NULL);
}

static void send_exhibit(const NodeReply *answer, const Error *error, void *userdata) {
    _cleanup_free_ char *data = answer ? base64_encode(answer->data.data ?: (const void *)"", answer->data.len) : NULL;
    Request *request = userdata;

    if (!answer)
        request_fail(request, error_set(&request->error, -ENOTCONN, "%s", error->message));
    else
        request_reply(request, 200,
                      JSON_OBJECT({"offset", json_count(answer->offset)}, {"size", json_count(answer->size)},
                                  {"data", json_string_nocheck(data)}));
}

static int read_exhibit(Request *request) {
    int kind = name_lookup(QUERY("disk", "console"), request->second_parameter), r;
    NodeRequest question = NODE_REQUEST__INIT;
    Fleet *fleet = request->api->fleet;
    _cleanup_free_ char *subject = NULL;
    Sandbox *sandbox;

    r = request_find_sandbox(request, &sandbox)
            ?: request_query_count(request, "offset", 0, INT64_MAX, &question.offset);
    if (r < 0)
        return r;
    if (kind < 0)
        return error_set(&request->error, -ENOENT, "a sandbox's exhibits are its disk and its console");
    if (sandbox->incident == 0)
        return error_set(&request->error, -EBUSY, "sandbox %s is not in quarantine, so its disk may be changing",
                         sandbox->name);

    question.kind = kind == 0 ? NODE_REQUEST__KIND__READ_DISK : NODE_REQUEST__KIND__READ_CONSOLE;
    question.sandbox = sandbox->id;
    r = question_ask(request->api->questions, sandbox->home, question, send_exhibit, request, &request->error);

    /* Once for each reader and exhibit, at whatever offset it starts. */
    subject = xasprintf("%s of sandbox %s", request->second_parameter, sandbox->name);
    if (r >= 0 && (question.offset == 0 || !streq(sandbox->collector ?: "", request->caller.id.hex)))
        audit_add(fleet, &(Deed){request->caller.name, "collect", subject, NULL, sandbox->incident}, now_realtime());
    if (r >= 0)
        shared_text_replace(&sandbox->collector, request->caller.id.hex);
    return r;
}

const Route incident_routes[] = {
    {"GET", "/v1/incidents", FOR_VIEWERS, list_incidents, QUERY(PAGING, "state", "drill"), .is_bulk = true},
    {"POST", "/v1/incidents", FOR_OPERATORS, open_incident, .audit = AUDIT_OWN},
    {"GET", "/v1/incidents/*", FOR_VIEWERS, show_incident},
    {"POST", "/v1/incidents/*/notes", FOR_OPERATORS, add_note, .audit = AUDIT_OWN},
    {"POST", "/v1/incidents/*/close", FOR_OPERATORS, close_incident, .audit = AUDIT_OWN},
    {"POST", "/v1/quarantines", FOR_OPERATORS, quarantine, .audit = AUDIT_OWN},
    {"POST", "/v1/releases", FOR_OPERATORS, release, .audit = AUDIT_OWN},
    {"GET", "/v1/sandboxes/*/exhibits/*", FOR_OPERATORS, read_exhibit, QUERY("offset")},
    {0},
};
