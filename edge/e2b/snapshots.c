/* A snapshot is an image that was saved from a sandbox. It has the files, and no processes. */
#include "edge/e2b/control-call.h"
#include "lib/base/id.h"
#include "lib/base/schema.h"
#include "lib/base/text.h"
#include "lib/client/api-request.h"

#define ORIGIN_PREFIX "sandbox "

/* A sandbox that was killed keeps its image until its node has deleted its disk. */
#define REMOVAL_PATIENCE_USEC (10 * USEC_PER_SEC)

static json_t *describe_snapshot(const json_t *image) {
    return json_build("{ss s[s]}", "snapshotID", json_text_at(image, "name"), "names", json_text_at(image, "name"));
}

static int make_snapshot(ControlCall *call) {
    static const Field fields[] = {{"name", FIELD_NAME}, {0}};
    _cleanup_free_ char *path = route("/v1/sandboxes/", call->name, "/image"),
                        *made_up = xasprintf("snapshot-%s", id_random().hex);
    _cleanup_json_ json_t *image = NULL;
    const char *name = made_up;
    int r;

    r = schema_read(&call->body, fields, &name, &call->error);
    if (r < 0)
        return r;

    r = control_fetch(call);
    if (r < 0)
        return r;

    r = control_send(call, "POST", path, JSON_OBJECT({"name", json_text(name)}), &image);
    return r < 0 ? r : control_answer(call, 201, describe_snapshot(image));
}

static bool is_wanted(const json_t *image, const json_t *query) {
    const char *sandbox = startswith(json_text_at(image, "origin"), ORIGIN_PREFIX), *name = json_text_at(image, "name");

    return sandbox && streq(sandbox, text_or(json_string_value(json_at(query, "sandboxID")), sandbox)) &&
           streq(name, text_or(json_string_value(json_at(query, "name")), name)) &&
           strcmp(name, json_text_at(query, "nextToken")) > 0;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(json_text_at(a, "name"), json_text_at(b, "name"));
}

static int list_snapshots(ControlCall *call) {
    _cleanup_json_ json_t *all = NULL;
    _cleanup_vector_ Vector wanted = {0};
    uint64_t limit;
    int r;

    r = control_read_limit(call, &limit);
    if (r < 0)
        return r;

    r = control_send(call, "GET", "/v1/images?limit=10000", NULL, &all);
    if (r < 0)
        return r;

    if (!isempty(json_text_at(all, "next")))
        return error_set(&call->error, -EIO, "there are more than 10000 images; see `refit image list`");

    JSON_FOREACH(image, json_at(all, "images"))
        if (is_wanted(image, call->query))
            vector_push(&wanted, image);
    vector_sort(&wanted, compare_names);

    control_answer(call, 200, json_array());
    for (size_t i = 0; i < MIN(wanted.count, limit); i++)
        json_array_append_new(call->answer, describe_snapshot(wanted.items[i]));
    if (wanted.count > limit)
        call->next_page = xstrdup(json_text_at(wanted.items[limit - 1], "name"));
    return 0;
}

static int remove_snapshot(ControlCall *call) {
    _cleanup_free_ char *path = route("/v1/images/", call->name, NULL);
    int r = control_send(call, "DELETE", path, NULL, NULL);

    if (r == -EEXIST && now_monotonic() < call->started_usec + REMOVAL_PATIENCE_USEC)
        return STEP_AGAIN;
    return r < 0 ? r : control_answer(call, 204, NULL);
}

const ControlRoute snapshot_routes[] = {
    {"POST", "/sandboxes/*/snapshots", make_snapshot, .is_slow = true},
    {"GET", "/snapshots", list_snapshots, QUERY("sandboxID", "name", "limit", "nextToken")},
    {"DELETE", "/templates/*", remove_snapshot},
    {0},
};
