/* The calls that only read about sandboxes. */
#include "edge/e2b/control-call.h"
#include "edge/e2b/translation.h"
#include "lib/base/text.h"
#include "lib/client/api-request.h"

static const char *query_text(const ControlCall *call, const char *name) {
    return json_string_value(json_object_get(call->query, name));
}

static int add_state_filter(ControlCall *call, const char *fallback, char **path) {
    const char *given = text_or(query_text(call, "state"), fallback);
    bool has_running = list_contains(given, "running"), has_paused = list_contains(given, "paused");
    _cleanup_strings_ Vector states = list_split(given);

    if (states.count == 0 || states.count != (size_t)has_running + has_paused)
        return error_set(&call->error, -EINVAL, "\"state\" must be running, paused, or both with a comma between");

    if (has_running && has_paused)
        route_add_query(path, "state", RUNNING_STATES "," PAUSED_STATES);
    else
        route_add_query(path, "state", has_running ? RUNNING_STATES : PAUSED_STATES);
    return 0;
}

static int add_metadata_filter(ControlCall *call, char **path) {
    _cleanup_json_ json_t *filter = NULL;
    _cleanup_free_ char *text = NULL;
    int r;

    if (isempty(query_text(call, "metadata")))
        return 0;

    r = translate_metadata_filter(query_text(call, "metadata"), &filter, &call->error);
    if (r < 0)
        return r;

    text = json_format(filter, false);
    route_add_query(path, "metadata", text);
    return 0;
}

static int list_states(ControlCall *call, const char *states, uint64_t limit) {
    _cleanup_free_ char *path = xasprintf("/v1/sandboxes?limit=%" PRIu64, limit);
    const char *order = text_or(query_text(call, "order"), "desc");
    _cleanup_json_ json_t *page = NULL;
    int r;

    if (!streq(order, "asc") && !streq(order, "desc"))
        return error_set(&call->error, -EINVAL, "\"order\" must be asc or desc");
    if (add_state_filter(call, states, &path) < 0 || add_metadata_filter(call, &path) < 0)
        return -EINVAL;

    route_add_query(&path, "order", streq(order, "asc") ? "oldest" : "newest");
    route_add_query(&path, "image", query_text(call, "template"));
    route_add_query(&path, "created_since", query_text(call, "startedAfter"));
    route_add_query(&path, "cursor", query_text(call, "nextToken"));
    r = control_send(call, "GET", path, NULL, &page);
    if (r < 0)
        return r;

    control_answer(call, 200, json_array());
    JSON_FOREACH(sandbox, json_at(page, "sandboxes"))
        json_array_append_new(call->answer, describe_sandbox(sandbox, call->domain));
    call->next_page = xstrdup(json_text_at(page, "next"));
    return 0;
}

static int list_page(ControlCall *call) {
    uint64_t limit;
    int r = control_read_limit(call, &limit);

    return r < 0 ? r : list_states(call, "running,paused", limit);
}

/* It has no pages, so it must not pass a part off as the whole. */
static int list_running(ControlCall *call) {
    int r = list_states(call, "running", 1000);

    if (r < 0 || isempty(call->next_page))
        return r;

    call->status = 0;
    return error_set(&call->error, -EINVAL, "there are more than 1000 sandboxes; use /v2/sandboxes, which has pages");
}

static int show(ControlCall *call) {
    int r = control_fetch(call);

    if (r < 0)
        return r;

    if (!list_contains(RUNNING_STATES "," PAUSED_STATES, json_text_at(call->sandbox, "state")))
        return error_set(&call->error, -EIO, "the sandbox is %s: %s", json_text_at(call->sandbox, "state"),
                         json_text_at(call->sandbox, "detail"));
    return control_answer(call, 200, describe_whole_sandbox(call->sandbox, call->domain));
}

static json_t *describe_use(const json_t *sandbox, const json_t *use, usec_t now) {
    uint64_t cpus = MAX(json_count_at(sandbox, "cpus"), 1);

    return JSON_OBJECT({"timestamp", json_time(now)}, {"timestampUnix", json_count(now / USEC_PER_SEC)},
                       {"cpuCount", json_count(cpus)},
                       {"cpuUsedPct", json_real(100 * json_number_value(json_at(use, "cpus")) / (double)cpus)},
                       {"memUsed", json_count(json_count_at(use, "memory_bytes"))},
                       {"memTotal", json_count(json_count_at(sandbox, "memory_mib") * MIB)}, {"memCache", json_null()},
                       {"diskUsed", json_count(json_count_at(use, "disk_bytes"))},
                       {"diskTotal", json_count(json_count_at(sandbox, "disk_mib") * MIB)});
}

/* Refit keeps no series, so there is one sample, taken now. A range that ends "now" was cut to whole seconds. */
static int show_metrics(ControlCall *call) {
    uint64_t now = now_realtime() / USEC_PER_SEC, start = 0, end = now;
    const uint64_t slack_seconds = 5;
    _cleanup_json_ json_t *use = NULL;
    _cleanup_free_ char *path = NULL;
    int r;

    if ((query_text(call, "start") && parse_uint(query_text(call, "start"), &start) < 0) ||
        (query_text(call, "end") && parse_uint(query_text(call, "end"), &end) < 0))
        return error_set(&call->error, -EINVAL, "\"start\" and \"end\" must be seconds since 1970");

    r = control_fetch(call);
    if (r < 0)
        return r;

    if (start > now + slack_seconds || end < now - slack_seconds ||
        !list_contains(RUNNING_STATES, json_text_at(call->sandbox, "state")))
        return control_answer(call, 200, json_array());

    path = route("/v1/sandboxes/", json_text_at(call->sandbox, "id"), "/use");
    r = control_send(call, "GET", path, NULL, &use);
    if (r < 0)
        return r;

    return control_answer(call, 200, json_build("[o]", describe_use(call->sandbox, use, now_realtime())));
}

const ControlRoute listing_routes[] = {
    {"GET", "/sandboxes", list_running, QUERY("metadata")},
    {"GET", "/v2/sandboxes", list_page,
     QUERY("metadata", "state", "order", "startedAfter", "template", "nextToken", "limit")},
    {"GET", "/sandboxes/*", show},
    {"GET", "/sandboxes/*/metrics", show_metrics, QUERY("start", "end")},
    {0},
};
