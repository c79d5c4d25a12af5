/* Drills. The command line runs one; these routes set it up, ask its node what happened, and keep the result. */
#include "coordinator/incident/drills.h"

#include "coordinator/api/api.h"
#include "coordinator/fleet/nodes.h"
#include "lib/base/text.h"

#define PROBE_LINES_MAX 200
#define RESULT_SIZE_MAX (64 * KIB)

static int ask(Request *request, const char *node, NodeRequest__Kind kind, AnswerCallback callback, void *userdata) {
    NodeRequest question = NODE_REQUEST__INIT;

    question.kind = kind;
    return question_ask(request->api->questions, map_get(&request->api->fleet->nodes, node), question, callback,
                        userdata, &request->error);
}

static void fail_unanswered(Request *request, const NodeReply *answer, const Error *error) {
    request_fail(request,
                 error_set(&request->error, -ENOTCONN, "%s", answer ? "the node has no decoys" : error->message));
}

typedef struct Setup {
    Request *request;
    DrillRequest drill;
} Setup;

static void finish_setup(const NodeReply *answer, const Error *error, void *userdata) {
    _cleanup_free_ Setup *setup = userdata;
    Request *request = setup->request;
    const DecoyReport *decoys = answer ? answer->decoys : NULL;
    Incident *drill;
    int r;

    if (!decoys) {
        fail_unanswered(request, answer, error);
        return;
    }

    r = drill_start(request->api->fleet, request->api->vault, &setup->drill, decoys, clock_now(), &drill,
                    &request->error);
    if (r < 0) {
        request_fail(request, r);
        return;
    }

    request_reply(
        request, 201,
        JSON_OBJECT({"incident", json_count(drill->id)}, {"node", json_text(drill->drill_node)},
                    {"intruder", json_sprintf(DRILL_INTRUDER, drill->drill_name)},
                    {"bystander", json_sprintf(DRILL_BYSTANDER, drill->drill_name)},
                    {"secret", json_text(drill->drill_name)},
                    {"ports", json_build("[iii]", (uint16_t)decoys->web_port, (uint16_t)decoys->closed_port,
                                         (uint16_t)decoys->provider_port)},
                    {"decoy_rule", json_text(reaction_names[request->api->alarm_rules->reactions[ALARM_DECOY_USED]])}));
}

static int start_drill(Request *request) {
    static const Field fields[] = {
        {"node", FIELD_NAME, offsetof(DrillRequest, node)},
        {"image", FIELD_NAME, offsetof(DrillRequest, image)},
        {"channel", FIELD_NAME, offsetof(DrillRequest, channel)},
        {0},
    };
    _cleanup_free_ Setup *setup = new0(Setup);
    Node *node;
    int r;

    *setup = (Setup){request, {NULL, DEFAULT_IMAGE, DEFAULT_CHANNEL, request->caller.name, request->caller.id.hex}};
    r = request_read_body(request, fields, &setup->drill)
            ?: drill_choose_node(request->api->fleet, &setup->drill, clock_now(), &node, &request->error);
    if (r != 0)
        return r;

    setup->drill.node = node->name;
    r = ask(request, node->name, NODE_REQUEST__KIND__START_DECOYS, finish_setup, setup);
    if (r >= 0)
        TAKE_PTR(setup);
    return r;
}

static int find_drill(Request *request, Incident **ret) {
    int r = incident_find(request->api->fleet, request->parameter, ret, &request->error);

    if (r >= 0 && (!incident_is_drill(*ret) || (*ret)->closed_usec > 0))
        return error_set(&request->error, -EBUSY, "incident %" PRIu64 " is not a drill under way", (*ret)->id);
    return r;
}

static void send_counts(const NodeReply *answer, const Error *error, void *userdata) {
    const DecoyReport *decoys = answer ? answer->decoys : NULL;

    if (!decoys)
        fail_unanswered(userdata, answer, error);
    else
        request_reply(
            userdata, 200,
            JSON_OBJECT({"allowed_requests", json_count(MIN(decoys->allowed_requests, COST_MAX))},
                        {"forbidden_requests", json_count(MIN(decoys->forbidden_requests, COST_MAX))},
                        {"closed_requests", json_count(MIN(decoys->closed_requests, COST_MAX))},
                        {"keyed_requests", json_count(MIN(decoys->keyed_requests, COST_MAX))},
                        {"last_key_sha256", json_text(digest_is_valid(decoys->last_key) ? decoys->last_key : "")}));
}

static int read_decoys(Request *request) {
    Incident *drill;

    return find_drill(request, &drill)
               ?: ask(request, drill->drill_node, NODE_REQUEST__KIND__READ_DECOYS, send_counts, request);
}

static void send_probe(const NodeReply *answer, const Error *error, void *userdata) {
    _cleanup_free_ char *text = NULL;
    json_t *lines;

    if (!answer) {
        fail_unanswered(userdata, answer, error);
        return;
    }

    lines = json_array();
    text = xstrndup((const char *)answer->data.data ?: "", answer->data.len);
    for (char *cursor = text, *line; json_array_size(lines) < PROBE_LINES_MAX && (line = text_next_line(&cursor));)
        if (!isempty(line))
            json_array_append_new(lines, json_text(line));
    request_reply(userdata, 200,
                  JSON_OBJECT({"lines", lines}, {"killed_by_filter", json_boolean(answer->was_killed_by_filter)}));
}

static int probe_jail(Request *request) {
    Incident *drill;

    return request_read_body(request, (const Field[]){{0}}, request) ?: find_drill(request, &drill)
               ?: ask(request, drill->drill_node, NODE_REQUEST__KIND__PROBE_JAIL, send_probe, request);
}

typedef struct Ending {
    const char *summary;
    json_t *result;
} Ending;

static int end_drill(Request *request) {
    static const Field fields[] = {
        {"summary", FIELD_TEXT, offsetof(Ending, summary), true},
        {"result", FIELD_OBJECT, offsetof(Ending, result)},
        {0},
    };
    _cleanup_free_ char *result = NULL;
    Ending ending = {0};
    Incident *drill;
    int r;

    r = request_read_body(request, fields, &ending);
    if (r != 0)
        return r;

    result = ending.result ? json_format(ending.result, false) : xstrdup("");
    if (strlen(result) > RESULT_SIZE_MAX)
        return document_error(&request->body, "result", &request->error, "is over the limit of %s",
                              FORMAT_SIZE(RESULT_SIZE_MAX));

    r = find_drill(request, &drill);
    if (r != 0)
        return r;

    string_replace(&drill->drill_result, result);
    incident_close(request->api->fleet, drill, ending.summary, request->caller.name, now_realtime(), NULL);
    ask(request, drill->drill_node, NODE_REQUEST__KIND__STOP_DECOYS, NULL, NULL);
    drills_tend(request->api->fleet, now_realtime());
    return request_reply(request, 200, describe_incident(request, drill));
}

const Route drill_routes[] = {
    {"POST", "/v1/drills", FOR_OPERATORS, start_drill, .audit = AUDIT_OWN},
    {"GET", "/v1/drills/*/decoys", FOR_OPERATORS, read_decoys},
    {"POST", "/v1/drills/*/probe", FOR_OPERATORS, probe_jail, .audit = AUDIT_OWN},
    {"POST", "/v1/drills/*/end", FOR_OPERATORS, end_drill, .audit = AUDIT_OWN},
    {0},
};
