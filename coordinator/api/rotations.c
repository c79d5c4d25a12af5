/* Rotations of many credentials at once. */
#include "coordinator/incident/rotations.h"

#include "coordinator/api/api.h"
#include "coordinator/fleet/nodes.h"
#include "coordinator/incident/drills.h"
#include "coordinator/incident/quarantine.h"
#include "lib/base/base64.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define ALL_KINDS (BIT(CREDENTIAL_KIND_COUNT) - 1)
#define OPERATORS_KINDS (BIT(CREDENTIAL_SECRETS) | BIT(CREDENTIAL_TASK_TOKENS))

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

static json_t *describe_part(const Api *api, const Rotation *rotation, const RotationPart *part) {
    PartProgress progress = rotation_part_progress(api->fleet, api->vault, rotation, part, now_realtime());
    _cleanup_vector_ Vector missing = progress.missing;
    const Secret *secret = map_get(&api->fleet->secrets, part->secret);
    const char *value = part->kind != CREDENTIAL_SECRETS  ? NULL
                        : !secret                         ? "removed"
                        : secret->version > part->version ? "replaced"
                        : isempty(secret->ciphertext)     ? "revoked"
                                                          : "unchanged";
    _cleanup_strings_ Vector earlier = rotation_list_unrevoked(api->fleet, rotation, part);
    bool is_done = part->done_usec > 0, is_replaced = secret && secret->version > part->version;

    return JSON_OBJECT(
        {"kind", json_text(credential_kind_names[part->kind])}, {"secret", json_text(part->secret)},
        {"state", json_text(name_part_state(part, &earlier))},
        {"done", json_count(is_done ? progress.total : progress.done)}, {"total", json_count(progress.total)},
        {"seconds", is_done ? json_seconds(part->done_usec - rotation->started_usec) : json_null()},
        {"missing", is_done ? json_array() : describe_missing(api->fleet, part, &missing)},
        {"problem", json_text(part->problem)}, {"value", json_text(value)}, {"old_key_id", json_text(part->key_id)},
        {"new_key_id", json_text(is_replaced ? secret->key_id : "")}, {"earlier_key_ids", json_texts(&earlier)},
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

    VECTOR_FOREACH(const Rotation, rotation, &request->api->fleet->rotations)
        keyed_list_add(&list, xasprintf(KEY_NUMBER, ~rotation->id), rotation);
    return request_reply_list(request, "rotations", &list.records, describe_rotation);
}

typedef struct RotationBody {
    const char *node;
    uint64_t incident;
    bool all, dry_run;
    Vector only;

    Vector secrets;
} RotationBody;

static void rotation_body_done(RotationBody *body) {
    vector_done(&body->only);
    strings_done(&body->secrets);
}

static int read_kinds(Request *request, const RotationBody *body, unsigned *ret) {
    *ret = body->only.count > 0 ? 0 : body->all ? ALL_KINDS : BIT(CREDENTIAL_SECRETS);
    VECTOR_FOREACH(const char, name, &body->only) {
        int kind = name_lookup(credential_kind_names, name);

        if (kind < 0)
            return document_error(
                &request->body, "only", &request->error,
                "names %.40s; the kinds are at-rest-key, certificate, link-key, api-tokens, node-keys, "
                "broker-ca, task-tokens and secrets",
                name);
        *ret |= BIT(kind);
    }

    if (body->all + (body->only.count > 0) + (body->node != NULL) > 1)
        return error_set(&request->error, -EINVAL,
                         "rotate everything, some kinds, or a node's secrets, and only one of those");
    if (*ret & ~OPERATORS_KINDS && request->caller.role != ROLE_ADMIN && !body->dry_run)
        return error_set(&request->error, -EACCES, "only an admin may rotate more than secrets and task tokens");
    return 0;
}

static int list_secrets(Request *request, RotationBody *body, const Incident *incident) {
    const Fleet *fleet = request->api->fleet;
    Node *node;

    if (body->node) {
        if (node_find(fleet, body->node, &node, &request->error) < 0)
            return -ENOENT;
        if (node_is_enrolled(node))
            return error_set(&request->error, -EBUSY,
                             "node %s would be sent the new values; first `refit incident quarantine --node %s`",
                             node->name, node->name);
        node_list_custody(fleet, node, &body->secrets);
    } else if (body->all || body->only.count > 0) {
        MAP_FOREACH(const Secret, secret, &fleet->secrets)
            if (!drill_that_owns(fleet, secret->name))
                strings_add(&body->secrets, secret->name);
    } else if (body->incident == 0 && incidents_count_open(fleet) > 1)
        return error_set(&request->error, -EINVAL, "several incidents are open; name one with --incident");
    else if (incident)
        body->secrets = list_split(incident->secrets);
    else
        return error_set(&request->error, -EINVAL,
                         "no incident is open, so nothing is known to be exposed; "
                         "rotate everything, some kinds, or a node's secrets");

    strings_sort(&body->secrets);
    return 0;
}

static void use_new_keys(void *userdata) {
    Api *api = userdata;
    const StoredKeys *stored = api->fleet->keys;
    Error error;

    hub_change_key(api->tasks->hub, &api->keys->link_secret);
    if (http_set_certificate(stored->certificate, stored->tls_key, &error) < 0 ||
        keys_export_certificate(api->keys, &error) < 0 || vault_drop_old_key(api->vault, &error) < 0)
        log_error("%s", error.message);
}

static int start_rotation(Request *request) {
    static const Field fields[] = {
        {"all", FIELD_BOOL, offsetof(RotationBody, all)},
        {"only", FIELD_LIST, offsetof(RotationBody, only), .max = NAME_LENGTH_MAX},
        {"node", FIELD_NAME, offsetof(RotationBody, node)},
        {"incident", FIELD_COUNT, offsetof(RotationBody, incident), .min = 1, .max = INT64_MAX},
        {"dry_run", FIELD_BOOL, offsetof(RotationBody, dry_run)},
        {0},
    };
    _cleanup_(rotation_body_done) RotationBody body = {0};
    _cleanup_(rotation_freep) Rotation *draft = NULL;
    const char *actor = request->caller.name;
    usec_t now = now_realtime();
    Api *api = request->api;
    Incident *incident = NULL;
    Rotation *rotation;
    unsigned kinds = 0;
    int r;

    r = request_read_body(request, fields, &body) ?: read_kinds(request, &body, &kinds);
    r = r ?: request_choose_incident(request, body.incident, &incident) ?: list_secrets(request, &body, incident);
    if (r < 0)
        return r;
    if (incident && incident_is_drill(incident))
        return error_set(&request->error, -EINVAL, "incident %" PRIu64 " is a drill", incident->id);

    draft = rotation_draft(api->fleet, kinds, &body.secrets, body.node, now);
    draft->revokes_first = body.node || (incident && !isempty(incident->nodes));
    draft->incident = incident ? incident->id : 0;
    rotation = rotation_find_interrupted(api->fleet, draft, now);
    if (rotation || body.dry_run) {
        json_t *reply = describe_rotation(request, rotation ?: draft);

        json_object_set_new(reply, "resumed", json_boolean(rotation));
        return request_reply(request, 200, reply);
    }
    if (api->vault->old_key)
        return error_set(&request->error, -EBUSY,
                         "the at-rest key is still being changed; if that lasts, see the coordinator's log");

    incident = incident ?: incident_open(api->fleet, "Rotation of credentials", NULL, actor, now);
    rotation = TAKE_PTR(draft);
    rotation_start(api->fleet, rotation, api->keys, api->vault, &(Deed){actor, .incident = incident->id}, now);
    store_after_commit(api->store, use_new_keys, api);
    return request_reply(request, 201, describe_rotation(request, rotation));
}

static int find_rotation(Request *request, Rotation **ret) {
    const Vector *rotations = &request->api->fleet->rotations;
    uint64_t id;

    if (parse_uint(request->parameter, &id) < 0 || id < 1 || id > rotations->count)
        return error_set(&request->error, -ENOENT, "there is no rotation %.40s", request->parameter);

    *ret = rotations->items[id - 1];
    return 0;
}

static int show_rotation(Request *request) {
    Rotation *rotation;

    return find_rotation(request, &rotation) ?: request_reply(request, 200, describe_rotation(request, rotation));
}

static int end_rotation(Request *request) {
    Rotation *rotation;
    int r = request_read_body(request, (const Field[]){{0}}, request);

    if (r >= 0)
        r = find_rotation(request, &rotation);
    if (r < 0)
        return r;

    rotation->ended_usec = rotation->ended_usec ?: now_realtime();
    fleet_save(request->api->fleet, RECORD_ROTATION, rotation);
    rotations_advance(request->api->fleet, request->api->vault, now_realtime());
    return request_reply(request, 200, describe_rotation(request, rotation));
}

typedef struct StepBody {
    enum {
        STEP_MINTING,
        STEP_REVOKED_UPSTREAM,
    } step;
    const char *key_id;
} StepBody;

/* What happens at a provider is known only on the operator's word. */
static int note_step(Request *request) {
    static const char *const steps[] = {"minting", "revoked-upstream", NULL};
    static const Field fields[] = {
        {"step", FIELD_CHOICE, offsetof(StepBody, step), true, .choices = steps},
        {"key_id", FIELD_TEXT, offsetof(StepBody, key_id)},
        {0},
    };
    Fleet *fleet = request->api->fleet;
    _cleanup_free_ char *what = NULL;
    StepBody body = {0};
    Rotation *rotation;
    int r = request_read_body(request, fields, &body);

    if (r >= 0)
        r = find_rotation(request, &rotation);
    if (r < 0)
        return r;

    VECTOR_FOREACH(RotationPart, part, &rotation->parts) {
        if (!streq(part->secret, request->second_parameter))
            continue;

        if (body.step == STEP_MINTING) {
            part->is_minting = true;
            fleet_save(fleet, RECORD_ROTATION_PART, part);
            what = xstrdup("minting a new key");
        } else {
            rotations_note_revoked(fleet, part->secret, body.key_id ?: part->key_id);
            what = xasprintf("key %s is revoked at its provider", body.key_id ?: part->key_id);
        }
        rotation_record(fleet, rotation, part, request->caller.name, what, now_realtime());
        return request_reply(request, 200, describe_rotation(request, rotation));
    }
    return error_set(&request->error, -ENOENT, "that rotation has no secret %.80s", request->second_parameter);
}

const Route rotation_routes[] = {
    {"GET", "/v1/rotations", FOR_VIEWERS, list_rotations, QUERY(PAGING, "incident"), .is_bulk = true},
    {"POST", "/v1/rotations", FOR_OPERATORS, start_rotation, .audit = AUDIT_OWN},
    {"GET", "/v1/rotations/*", FOR_VIEWERS, show_rotation},
    {"POST", "/v1/rotations/*/end", FOR_OPERATORS, end_rotation},
    {"POST", "/v1/rotations/*/secrets/*", FOR_OPERATORS, note_step, .audit = AUDIT_OWN},
    {0},
};
