#include "coordinator/incident/rotation-start.h"

#include "coordinator/access/tokens.h"
#include "coordinator/fleet/nodes.h"
#include "coordinator/incident/incidents.h"
#include "coordinator/incident/quarantine.h"
#include "coordinator/journal/audit.h"
#include "coordinator/secrets/secrets.h"
#include "lib/base/text.h"

#define ALL_KINDS (BIT(CREDENTIAL_KIND_COUNT) - 1)
#define OPERATORS_KINDS (BIT(CREDENTIAL_SECRETS) | BIT(CREDENTIAL_TASK_TOKENS))

static void add_part(Rotation *rotation, CredentialKind kind, const char *name, const Secret *secret) {
    RotationPart *part = record_new(RECORD_ROTATION_PART);

    part->number = rotation->parts.count;
    part->kind = kind;
    string_replace(&part->secret, name);
    if (secret) {
        part->version = secret->version;
        string_replace(&part->key_id, secret->key_id);
    }
    vector_push(&rotation->parts, part);
}

/* `secrets` are names. */
static Rotation *make_draft(const Fleet *fleet, unsigned kinds, const Vector *secrets, const char *node, usec_t now) {
    const Rotation *last = fleet->rotations.count > 0 ? fleet->rotations.items[fleet->rotations.count - 1] : NULL;
    Rotation *rotation = record_new(RECORD_ROTATION);

    /* A round follows the clock where it can, so that it also grows past a restored backup's. */
    rotation->round = MAX(now, last ? last->round + 1 : 0);
    string_replace(&rotation->node, text_or(node, ""));

    for (CredentialKind kind = 0; kind < CREDENTIAL_KIND_COUNT; kind++)
        if (kinds & BIT(kind) && kind != CREDENTIAL_SECRETS)
            add_part(rotation, kind, "", NULL);
    VECTOR_FOREACH(const char, name, secrets)
        if (kinds & BIT(CREDENTIAL_SECRETS))
            add_part(rotation, CREDENTIAL_SECRETS, name, map_get(&fleet->secrets, name));
    return rotation;
}

void rotation_free(Rotation *rotation) {
    record_free(RECORD_ROTATION, rotation);
}

static bool has_same_parts(const Rotation *a, const Rotation *b) {
    bool is_same = a->parts.count == b->parts.count && streq(a->node, b->node);

    VECTOR_FOREACH(const RotationPart, part, &a->parts) {
        const RotationPart *other = is_same ? b->parts.items[part_index] : NULL;

        is_same = other && part->kind == other->kind && streq(part->secret, other->secret);
    }
    return is_same;
}

Rotation *rotation_find_interrupted(const Fleet *fleet, const Rotation *draft, usec_t now) {
    for (size_t i = fleet->rotations.count; i-- > 0;) {
        Rotation *rotation = fleet->rotations.items[i];

        if (rotation->ended_usec == 0 && rotation->incident == draft->incident &&
            rotation->started_usec + USEC_PER_DAY > now && has_same_parts(rotation, draft))
            return rotation;
    }
    return NULL;
}

static int start_part(Fleet *fleet, const Rotation *rotation, CredentialKind kind, Keys *keys, Vault *vault,
                      Error *error) {
    NodeRounds *rounds = &fleet->identity->rounds;

    switch (kind) {
    case CREDENTIAL_AT_REST_KEY:
        return secrets_change_key(fleet, vault, error);
    case CREDENTIAL_CERTIFICATE:
        rounds->coordinator = rotation->round;
        return keys_replace_certificate(keys, error);
    case CREDENTIAL_LINK_KEY:
        rounds->coordinator = rotation->round;
        return keys_replace_link_key(keys, error);
    case CREDENTIAL_API_TOKENS:
        tokens_drop_join_tokens(fleet, UINT64_MAX);
        return 0;
    case CREDENTIAL_NODE_KEYS:
        rounds->keys = rotation->round;
        return 0;
    case CREDENTIAL_BROKER_CA:
        rounds->authority = rotation->round;
        return 0;
    case CREDENTIAL_TASK_TOKENS:
        rounds->tokens = rotation->round;
        return 0;
    default:
        return 0;
    }
}

/* Takes the draft. */
static void start_draft(Fleet *fleet, const Caller *caller, Rotation *draft, Keys *keys, Vault *vault, usec_t now) {
    _cleanup_strings_ Vector names = {0};
    _cleanup_free_ char *subject = NULL, *detail = NULL;

    draft->id = fleet->rotations.count + 1;
    draft->started_usec = now;
    string_replace(&draft->author, caller->name);

    VECTOR_FOREACH(RotationPart, part, &draft->parts) {
        Error error;

        part->rotation = draft->id;
        if (start_part(fleet, draft, part->kind, keys, vault, &error) < 0)
            string_replace_disarmed(&part->problem, error.message);
        fleet_save(fleet, RECORD_ROTATION_PART, part);
        strings_add(&names, isempty(part->secret) ? credential_kind_names[part->kind] : part->secret);
    }
    fleet_add(fleet, RECORD_ROTATION, draft);

    subject = xasprintf("rotation %" PRIu64, draft->id);
    detail = strings_join(&names, ", ");
    audit_add(fleet,
              &(AuditEntry){
                  .actor = caller->name,
                  .action = "rotate",
                  .subject = subject,
                  .detail = detail,
                  .incident = draft->incident,
              },
              now);
}

static unsigned choose_kinds(const RotationRequest *request) {
    if (request->all)
        return ALL_KINDS;
    return request->kinds != 0 ? request->kinds : BIT(CREDENTIAL_SECRETS);
}

static int list_nodes_secrets(const Fleet *fleet, const char *name, Vector *names, Error *error) {
    Node *node;
    int r;

    r = node_find(fleet, name, &node, error);
    if (r < 0)
        return r;

    if (node_is_enrolled(node))
        return error_set(error, -EBUSY,
                         "node %s would be sent the new values; first `refit incident quarantine --node %s`",
                         node->name, node->name);

    node_list_custody(fleet, node, names);
    return 0;
}

static int list_secrets(const Fleet *fleet, const RotationRequest *request, const Incident *incident, Vector *names,
                        Error *error) {
    if (request->node)
        return list_nodes_secrets(fleet, request->node, names, error);

    if (request->all || request->kinds != 0) {
        MAP_FOREACH(const Secret, secret, &fleet->secrets)
            if (!fleet_find_drill(fleet, secret->name))
                strings_add(names, secret->name);
        return 0;
    }

    if (request->incident == 0 && incidents_count_open(fleet) > 1)
        return error_set(error, -EINVAL, "several incidents are open; name one with --incident");
    if (!incident)
        return error_set(error, -EINVAL,
                         "no incident is open, so nothing is known to be exposed; "
                         "rotate everything, some kinds, or a node's secrets");

    *names = list_split(incident->secrets);
    return 0;
}

int rotation_plan(const Fleet *fleet, const RotationRequest *request, Rotation **ret, Error *error) {
    _cleanup_strings_ Vector secrets = {0};
    Incident *incident;
    Rotation *draft;
    int r;

    if (request->all + (request->kinds != 0) + (request->node != NULL) > 1)
        return error_set(error, -EINVAL, "rotate everything, some kinds, or a node's secrets, and only one of those");

    r = incident_choose(fleet, request->incident, &incident, error);
    if (r < 0)
        return r;

    r = list_secrets(fleet, request, incident, &secrets, error);
    if (r < 0)
        return r;

    if (incident && incident_is_drill(incident))
        return error_set(error, -EINVAL, "incident %" PRIu64 " is a drill", incident->id);

    strings_sort(&secrets);
    draft = make_draft(fleet, choose_kinds(request), &secrets, request->node, fleet_now(fleet).realtime);
    draft->revokes_first = request->node || (incident && !isempty(incident->nodes));
    draft->incident = incident ? incident->id : 0;
    *ret = draft;
    return 0;
}

int rotation_start(Fleet *fleet, const Caller *caller, Keys *keys, Vault *vault, const RotationRequest *request,
                   Rotation **ret, Error *error) {
    _cleanup_(rotation_freep) Rotation *draft = NULL;
    usec_t now = fleet_now(fleet).realtime;
    Rotation *interrupted;
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    if ((choose_kinds(request) & ~OPERATORS_KINDS) && caller_check(caller, MAY_ADMINISTER, NULL) < 0)
        return error_set(error, -EACCES, "only an admin may rotate more than secrets and task tokens");

    r = rotation_plan(fleet, request, &draft, error);
    if (r < 0)
        return r;

    interrupted = rotation_find_interrupted(fleet, draft, now);
    if (interrupted) {
        *ret = interrupted;
        return 0;
    }
    if (vault->old_key)
        return error_set(error, -EBUSY,
                         "the at-rest key is still being changed; if that lasts, see the coordinator's log");

    if (draft->incident == 0)
        draft->incident = incident_add(fleet, "Rotation of credentials", NULL, caller->name, now)->id;
    *ret = TAKE_PTR(draft);
    start_draft(fleet, caller, *ret, keys, vault, now);
    return 1;
}
