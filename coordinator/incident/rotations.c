#include "coordinator/incident/rotations.h"

#include "coordinator/journal/audit.h"
#include "coordinator/secrets/secrets.h"
#include "lib/base/text.h"

#define MISSING_LISTED_MAX 100

Vector rotation_list_unrevoked(const Fleet *fleet, const Rotation *rotation, const RotationPart *part) {
    const Secret *secret = map_get(&fleet->secrets, part->secret);
    Vector ids = {0};

    VECTOR_FOREACH(const Rotation, earlier, &fleet->rotations)
        VECTOR_FOREACH(const RotationPart, other, &earlier->parts)
            if ((rotation->id == 0 || earlier->id < rotation->id) && streq(other->secret, part->secret) &&
                !isempty(other->key_id) && !other->is_revoked_upstream && !streq(other->key_id, part->key_id) &&
                !(secret && streq(other->key_id, secret->key_id)) && !strings_contain(&ids, other->key_id))
                strings_add(&ids, other->key_id);
    return ids;
}

static void note_part_revoked(Fleet *fleet, RotationPart *part) {
    if (!TAKE_VALUE(part->is_revoked_upstream, true))
        fleet_save(fleet, RECORD_ROTATION_PART, part);
}

static void note_key_revoked(Fleet *fleet, const char *name, const char *key_id) {
    Secret *secret = map_get(&fleet->secrets, name);

    VECTOR_FOREACH(const Rotation, rotation, &fleet->rotations)
        VECTOR_FOREACH(RotationPart, part, &rotation->parts)
            if (streq(part->secret, name) && streq(part->key_id, key_id)) {
                note_part_revoked(fleet, part);
                if (secret && part->version > 0)
                    secret_note_revoked_upstream(fleet, secret, part->version);
            }
}

static void note_version_revoked(Fleet *fleet, Secret *secret, uint64_t version) {
    uint64_t last_old = isempty(secret->ciphertext) ? secret->version : secret->version - 1;

    secret_note_revoked_upstream(fleet, secret, version);
    VECTOR_FOREACH(const Rotation, rotation, &fleet->rotations)
        VECTOR_FOREACH(RotationPart, part, &rotation->parts)
            if (streq(part->secret, secret->name) && part->version <= last_old &&
                (version == ALL_OLD_VERSIONS || part->version == version))
                note_part_revoked(fleet, part);
}

bool rotation_revokes_first(const Fleet *fleet, const Rotation *rotation, const RotationPart *part) {
    const Incident *incident = rotation->incident > 0 ? fleet->incidents.items[rotation->incident - 1] : NULL;
    _cleanup_strings_ Vector nodes = list_split(incident ? incident->nodes : "");

    strings_add(&nodes, rotation->node);
    VECTOR_FOREACH(const char, node, &nodes) {
        _cleanup_free_ char *id = xasprintf(CUSTODY_ID, node, part->secret);

        if (rotation->revokes_first && map_get(&fleet->custody, id))
            return true;
    }
    return false;
}

static void count(PartProgress *progress, bool is_done, const char *name) {
    progress->total++;
    progress->done += is_done;
    if (!is_done && name && progress->missing.count < MISSING_LISTED_MAX)
        vector_push(&progress->missing, name);
}

static uint64_t node_round(const Node *node, CredentialKind kind) {
    switch (kind) {
    case CREDENTIAL_NODE_KEYS:
        return node->rounds.keys;
    case CREDENTIAL_BROKER_CA:
        return node->rounds.authority;
    case CREDENTIAL_TASK_TOKENS:
        return node->rounds.tokens;
    default:
        return node->rounds.coordinator;
    }
}

/* Replacing it counts as one step, beside each node that must hear of that. */
static void count_secret(PartProgress *progress, const Secret *secret, const RotationPart *part) {
    bool is_replaced = !secret || secret->version > part->version || isempty(secret->ciphertext);

    count(progress, is_replaced, NULL);
    for (size_t i = 0; secret && i < secret->holdings.count; i++) {
        const Holding *holding = secret->holdings.entries[i].value;

        count(progress, is_replaced && holding->is_confirmed, is_replaced ? holding->node_name : NULL);
    }
}

PartProgress rotation_part_progress(const Fleet *fleet, const Vault *vault, const Rotation *rotation,
                                    const RotationPart *part, usec_t now) {
    PartProgress progress = {0};

    if (part->kind == CREDENTIAL_SECRETS)
        count_secret(&progress, map_get(&fleet->secrets, part->secret), part);
    else if (part->kind == CREDENTIAL_AT_REST_KEY || !isempty(part->problem))
        count(&progress, rotation->id > 0 && !vault->old_key && isempty(part->problem), NULL);
    else if (part->kind == CREDENTIAL_API_TOKENS) {
        MAP_FOREACH(const Token, token, &fleet->tokens)
            if (token->role != ROLE_JOIN && !token_has_expired(token, now))
                count(&progress, token->round >= rotation->round, token->name);
    } else
        MAP_FOREACH(const Node, node, &fleet->nodes)
            if (node_is_enrolled(node))
                count(&progress, node_round(node, part->kind) >= rotation->round, node->name);
    return progress;
}

static void audit_part(Fleet *fleet, const RotationPart *part, const char *actor, const char *what, usec_t now) {
    const Rotation *rotation = fleet->rotations.items[part->rotation - 1];
    _cleanup_free_ char *subject =
        isempty(part->secret) ? xstrdup(credential_kind_names[part->kind]) : xasprintf("secret %s", part->secret);

    audit_add(fleet,
              &(AuditEntry){
                  .actor = actor,
                  .action = "rotate",
                  .subject = subject,
                  .detail = what,
                  .incident = rotation->incident,
              },
              now);
}

bool rotation_part_leaves_key(const RotationPart *part) {
    return part->kind == CREDENTIAL_SECRETS && !part->is_revoked_upstream;
}

static void finish_part(Fleet *fleet, const Rotation *rotation, RotationPart *part, usec_t now) {
    _cleanup_free_ char *what = NULL;

    part->done_usec = MAX(now, rotation->started_usec);
    what = xasprintf("100%% after %s%s", FORMAT_DURATION(part->done_usec - rotation->started_usec),
                     rotation_part_leaves_key(part) ? "; the old key works until it is revoked at its provider" : "");
    fleet_save(fleet, RECORD_ROTATION_PART, part);
    audit_part(fleet, part, ACTOR_REFIT, what, now);
}

void rotations_advance(Fleet *fleet, const Vault *vault, usec_t now) {
    VECTOR_FOREACH(const Rotation, rotation, &fleet->rotations)
        VECTOR_FOREACH(RotationPart, part, &rotation->parts) {
            PartProgress progress;

            if (part->done_usec > 0)
                continue;

            progress = rotation_part_progress(fleet, vault, rotation, part, now);
            vector_done(&progress.missing);
            if (progress.done == progress.total)
                finish_part(fleet, rotation, part, now);
        }
}

int rotation_find(const Fleet *fleet, const char *reference, Rotation **ret, Error *error) {
    uint64_t id;

    if (parse_uint(reference, &id) < 0 || id < 1 || id > fleet->rotations.count)
        return error_set(error, -ENOENT, "there is no rotation %.40s", reference);

    *ret = fleet->rotations.items[id - 1];
    return 0;
}

int rotation_find_secret(const Rotation *rotation, const char *name, RotationPart **ret, Error *error) {
    VECTOR_FOREACH(RotationPart, part, &rotation->parts)
        if (streq(part->secret, name)) {
            *ret = part;
            return 0;
        }
    return error_set(error, -ENOENT, "that rotation has no secret %.80s", name);
}

int rotation_end(Fleet *fleet, const Caller *caller, const Vault *vault, Rotation *rotation, Error *error) {
    _cleanup_free_ char *id = xasprintf("%" PRIu64, rotation->id);
    usec_t now = fleet_now(fleet).realtime;
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    if (rotation->ended_usec == 0)
        rotation->ended_usec = now;
    fleet_save(fleet, RECORD_ROTATION, rotation);
    rotations_advance(fleet, vault, now);
    caller_audit(fleet, caller, id);
    return 0;
}

int rotation_note_minting(Fleet *fleet, const Caller *caller, RotationPart *part, Error *error) {
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    part->is_minting = true;
    fleet_save(fleet, RECORD_ROTATION_PART, part);
    audit_part(fleet, part, caller->name, "minting a new key", fleet_now(fleet).realtime);
    return 0;
}

int rotation_note_revoked(Fleet *fleet, const Caller *caller, RotationPart *part, const char *key_id, Error *error) {
    const char *revoked = text_or(key_id, part->key_id);
    _cleanup_free_ char *detail = xasprintf("key %s is revoked at its provider", revoked);
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    note_key_revoked(fleet, part->secret, revoked);
    audit_part(fleet, part, caller->name, detail, fleet_now(fleet).realtime);
    return 0;
}

int secret_confirm_revoked(Fleet *fleet, const Caller *caller, Secret *secret, uint64_t version, Error *error) {
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    note_version_revoked(fleet, secret, version);
    caller_audit(fleet, caller, secret->name);
    return 0;
}
