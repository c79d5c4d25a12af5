/* Drills. The command line runs one; these routes set it up, ask its node what happened, and keep the result. */
#include "coordinator/incident/drills.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/describe.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/link/drills.h"
#include "lib/base/text.h"

#define PROBE_LINES_MAX 200

static int render_setup(Request *request, int result, const void *outcome) {
    const DrillSetup *setup = outcome;
    const DecoyReport *decoys = setup->decoys;
    const Incident *drill = setup->drill;

    return request_reply(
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
    DrillRequest wanted = {.image = DEFAULT_IMAGE, .channel = DEFAULT_CHANNEL};
    int r;

    r = request_read_body(request, fields, &wanted);
    if (r < 0)
        return r;

    return drill_set_up(request->api->node_requests, &wanted, request_await(request, render_setup));
}

static int render_counts(Request *request, int result, const void *outcome) {
    const DecoyReport *decoys = ((const NodeReply *)outcome)->decoys;

    if (!decoys)
        return error_set(&request->error, -ENOTCONN, "the node has no decoys");

    return request_reply(
        request, 200,
        JSON_OBJECT({"allowed_requests", json_count(MIN(decoys->allowed_requests, COST_MAX))},
                    {"forbidden_requests", json_count(MIN(decoys->forbidden_requests, COST_MAX))},
                    {"closed_requests", json_count(MIN(decoys->closed_requests, COST_MAX))},
                    {"keyed_requests", json_count(MIN(decoys->keyed_requests, COST_MAX))},
                    {"last_key_sha256", json_text(digest_is_valid(decoys->last_key) ? decoys->last_key : "")}));
}

static int read_decoys(Request *request) {
    Incident *drill;
    int r;

    r = drill_find(request->api->fleet, &request->caller, request->parameter, &drill, &request->error);
    if (r < 0)
        return r;

    return drill_read_decoys(request->api->node_requests, drill, request_await(request, render_counts));
}

static int render_probe(Request *request, int result, const void *outcome) {
    const NodeReply *reply = outcome;
    _cleanup_free_ char *text = xstrndup(text_or((const char *)reply->data.data, ""), reply->data.len);
    json_t *lines = json_array();

    for (char *cursor = text, *line; json_array_size(lines) < PROBE_LINES_MAX && (line = text_next_line(&cursor));)
        if (!isempty(line))
            json_array_append_new(lines, json_text(line));
    return request_reply(
        request, 200, JSON_OBJECT({"lines", lines}, {"killed_by_filter", json_boolean(reply->was_killed_by_filter)}));
}

static int probe_jail(Request *request) {
    Incident *drill;
    int r;

    r = request_read_empty_body(request);
    if (r < 0)
        return r;

    r = drill_find(request->api->fleet, &request->caller, request->parameter, &drill, &request->error);
    if (r < 0)
        return r;

    return drill_probe_jail(request->api->node_requests, drill, request_await(request, render_probe));
}

typedef struct Ending {
    const char *summary;
    json_t *result;
} Ending;

static int end_drill(Request *request) {
    static const Field fields[] = {
        {"summary", FIELD_TEXT, offsetof(Ending, summary), .required = true},
        {"result", FIELD_OBJECT, offsetof(Ending, result)},
        {0},
    };
    Ending ending = {0};
    Incident *drill;
    int r;

    r = request_read_body(request, fields, &ending);
    if (r < 0)
        return r;

    r = drill_find(request->api->fleet, &request->caller, request->parameter, &drill, &request->error);
    if (r < 0)
        return r;

    r = drill_tear_down(request->api->node_requests, &request->caller, drill, ending.summary, ending.result,
                        &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_incident(request, drill));
}

const Route drill_routes[] = {
    {"POST", "/v1/drills", MAY_OPERATE, start_drill},
    {"GET", "/v1/drills/*/decoys", MAY_OPERATE, read_decoys},
    {"POST", "/v1/drills/*/probe", MAY_OPERATE, probe_jail},
    {"POST", "/v1/drills/*/end", MAY_OPERATE, end_drill},
    {0},
};
