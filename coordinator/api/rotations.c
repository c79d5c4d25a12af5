/* Rotations of many credentials at once. */
#include "coordinator/incident/rotations.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/lists.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/incident/rotation-start.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"

static json_t *describe_missing(const Fleet *fleet, const RotationPart *part, const Vector *names) {
    json_t *list = json_array();

    VECTOR_FOREACH(const char, name, names) {
        const Node *node = part->kind == CREDENTIAL_API_TOKENS ? NULL : map_get(&fleet->nodes, name);

        json_array_append_new(list, JSON_OBJECT({"name", json_text(name)},
                                                {"silent", json_boolean(node && node_is_silent(node, clock_now()))}));
    }
    return list;
}

static const char *name_part_state(const RotationPart *part, const Vector *earlier_keys) {
    if (part->done_usec == 0)
        return "unfinished";
    return rotation_part_leaves_key(part) || earlier_keys->count > 0 ? "old-key-works" : "done";
}

/* `secret` is NULL if it has been removed. */
static const char *name_value_state(const RotationPart *part, const Secret *secret) {
    if (part->kind != CREDENTIAL_SECRETS)
        return NULL;
    if (!secret)
        return "removed";
    if (secret->version > part->version)
        return "replaced";
    return isempty(secret->ciphertext) ? "revoked" : "unchanged";
}

static json_t *describe_part(const Api *api, const Rotation *rotation, const RotationPart *part) {
    PartProgress progress = rotation_part_progress(api->fleet, api->vault, rotation, part, now_realtime());
    _cleanup_vector_ Vector missing = progress.missing;
    const Secret *secret = map_get(&api->fleet->secrets, part->secret);
    _cleanup_strings_ Vector earlier = rotation_list_unrevoked(api->fleet, rotation, part);
    bool is_done = part->done_usec > 0, is_replaced = secret && secret->version > part->version;

    return JSON_OBJECT(
        {"kind", json_text(credential_kind_names[part->kind])}, {"secret", json_text(part->secret)},
        {"state", json_text(name_part_state(part, &earlier))},
        {"done", json_count(is_done ? progress.total : progress.done)}, {"total", json_count(progress.total)},
        {"seconds", is_done ? json_seconds(part->done_usec - rotation->started_usec) : json_null()},
        {"missing", is_done ? json_array() : describe_missing(api->fleet, part, &missing)},
        {"problem", json_text(part->problem)}, {"value", json_text(name_value_state(part, secret))},
        {"old_key_id", json_text(part->key_id)}, {"new_key_id", json_text(is_replaced ? secret->key_id : "")},
        {"earlier_key_ids", json_texts(&earlier)},
        {"revokes_first", json_boolean(rotation_revokes_first(api->fleet, rotation, part))},
        {"minting", json_boolean(part->is_minting)}, {"revoked_upstream", json_boolean(part->is_revoked_upstream)});
}

static json_t *describe_rotation(const Request *request, const void *record) {
    _cleanup_free_ char *pin = base64_encode(&request->api->keys->pin, sizeof(Pin));
    const Rotation *rotation = record;
    json_t *parts = json_array();
    bool is_done = true;

    VECTOR_FOREACH(const RotationPart, part, &rotation->parts) {
        json_t *described = describe_part(request->api, rotation, part);

        is_done &= streq(json_text_at(described, "state"), "done");
        json_array_append_new(parts, described);
    }
    return JSON_OBJECT({"id", rotation->id > 0 ? json_count(rotation->id) : json_null()},
                       {"incident", rotation->incident > 0 ? json_count(rotation->incident) : json_null()},
                       {"node", json_text(rotation->node)}, {"revokes_first", json_boolean(rotation->revokes_first)},
                       {"resumed", json_false()}, {"author", json_text(rotation->author)},
                       {"started", json_time(rotation->started_usec)}, {"ended", json_time(rotation->ended_usec)},
                       {"done", json_boolean(is_done)}, {"pin", json_text(pin)}, {"parts", parts});
}

static int list_rotations(Request *request) {
    _cleanup_(keyed_list_done) KeyedList list = {0};

    if (request_query_count(request, "incident", 1, INT64_MAX, &(uint64_t){0}) < 0)
        return -EINVAL;

    VECTOR_FOREACH(const Rotation, rotation, &request->api->fleet->rotations)
        keyed_list_add(&list, xasprintf(KEY_NUMBER, ~rotation->id), rotation);
    return request_reply_list(request, "rotations", &list.records, describe_rotation);
}

typedef struct RotationBody {
    RotationRequest wanted;
    bool dry_run;
    Vector only;
} RotationBody;

static void rotation_body_done(RotationBody *body) {
    vector_done(&body->only);
}

static int read_kinds(Request *request, RotationBody *body) {
    VECTOR_FOREACH(const char, name, &body->only) {
        int kind = name_lookup(credential_kind_names, name);

        if (kind < 0)
            return document_error(
                &request->body, "only", &request->error,
                "names %.40s; the kinds are at-rest-key, certificate, link-key, api-tokens, node-keys, "
                "broker-ca, task-tokens and secrets",
                name);
        body->wanted.kinds |= BIT(kind);
    }
    return 0;
}

static int reply_with_resumed(Request *request, const Rotation *rotation) {
    json_t *reply = describe_rotation(request, rotation);

    json_object_set_new(reply, "resumed", json_true());
    return request_reply(request, 200, reply);
}

static int plan_rotation(Request *request, const RotationRequest *wanted) {
    _cleanup_(rotation_freep) Rotation *draft = NULL;
    const Rotation *interrupted;
    int r;

    r = rotation_plan(request->api->fleet, wanted, &draft, &request->error);
    if (r < 0)
        return r;

    interrupted = rotation_find_interrupted(request->api->fleet, draft, now_realtime());
    if (interrupted)
        return reply_with_resumed(request, interrupted);
    return request_reply(request, 200, describe_rotation(request, draft));
}

static int start_rotation(Request *request) {
    static const Field fields[] = {
        {"all", FIELD_BOOL, offsetof(RotationBody, wanted.all)},
        {"only", FIELD_LIST, offsetof(RotationBody, only), .max = NAME_LENGTH_MAX},
        {"node", FIELD_NAME, offsetof(RotationBody, wanted.node)},
        {"incident", FIELD_COUNT, offsetof(RotationBody, wanted.incident), .min = 1, .max = INT64_MAX},
        {"dry_run", FIELD_BOOL, offsetof(RotationBody, dry_run)},
        {0},
    };
    _cleanup_(rotation_body_done) RotationBody body = {0};
    Rotation *rotation;
    int r;

    r = request_read_body(request, fields, &body);
    if (r < 0)
        return r;

    r = read_kinds(request, &body);
    if (r < 0)
        return r;

    if (body.dry_run)
        return plan_rotation(request, &body.wanted);

    r = rotation_start(request->api->fleet, &request->caller, request->api->keys, request->api->vault, &body.wanted,
                       &rotation, &request->error);
    if (r < 0)
        return r;

    if (r == 0)
        return reply_with_resumed(request, rotation);
    return request_reply(request, 201, describe_rotation(request, rotation));
}

static int show_rotation(Request *request) {
    Rotation *rotation;
    int r;

    r = rotation_find(request->api->fleet, request->parameter, &rotation, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_rotation(request, rotation));
}

static int end_rotation(Request *request) {
    Rotation *rotation;
    int r;

    r = request_read_empty_body(request);
    if (r < 0)
        return r;

    r = rotation_find(request->api->fleet, request->parameter, &rotation, &request->error);
    if (r < 0)
        return r;

    r = rotation_end(request->api->fleet, &request->caller, request->api->vault, rotation, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_rotation(request, rotation));
}

typedef struct StepBody {
    enum {
        STEP_MINTING,
        STEP_REVOKED_UPSTREAM,
    } step;
    const char *key_id;
} StepBody;

static int note_step(Request *request) {
    static const char *const steps[] = {"minting", "revoked-upstream", NULL};
    static const Field fields[] = {
        {"step", FIELD_CHOICE, offsetof(StepBody, step), .required = true, .choices = steps},
        {"key_id", FIELD_TEXT, offsetof(StepBody, key_id)},
        {0},
    };
    StepBody body = {0};
    RotationPart *part;
    Rotation *rotation;
    int r;

    r = request_read_body(request, fields, &body);
    if (r < 0)
        return r;

    r = rotation_find(request->api->fleet, request->parameter, &rotation, &request->error);
    if (r < 0)
        return r;

    r = rotation_find_secret(rotation, request->second_parameter, &part, &request->error);
    if (r < 0)
        return r;

    if (body.step == STEP_MINTING)
        r = rotation_note_minting(request->api->fleet, &request->caller, part, &request->error);
    else
        r = rotation_note_revoked(request->api->fleet, &request->caller, part, body.key_id, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_rotation(request, rotation));
}

const Route rotation_routes[] = {
    {"GET", "/v1/rotations", MAY_READ_FLEET, list_rotations, QUERY(PAGING, "incident"), .is_bulk = true},
    {"POST", "/v1/rotations", MAY_OPERATE, start_rotation},
    {"GET", "/v1/rotations/*", MAY_READ_FLEET, show_rotation},
    {"POST", "/v1/rotations/*/end", MAY_OPERATE, end_rotation},
    {"POST", "/v1/rotations/*/secrets/*", MAY_OPERATE, note_step},
    {0},
};
