#include "coordinator/incident/rotations.h"

#include "coordinator/fleet/tokens.h"
#include "coordinator/secrets/secrets.h"
#include "lib/base/text.h"

#define MISSING_LISTED_MAX 100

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

Rotation *rotation_draft(const Fleet *fleet, unsigned kinds, const Vector *secrets, const char *node, usec_t now) {
    const Rotation *last = fleet->rotations.count > 0 ? fleet->rotations.items[fleet->rotations.count - 1] : NULL;
    Rotation *rotation = record_new(RECORD_ROTATION);

    /* A round follows the clock where it can, so that it also grows past a restored backup's. */
    rotation->round = MAX(now, last ? last->round + 1 : 0);
    string_replace(&rotation->node, node ?: "");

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

void rotations_note_revoked(Fleet *fleet, const char *name, const char *key_id) {
    Secret *secret = map_get(&fleet->secrets, name);

    VECTOR_FOREACH(const Rotation, rotation, &fleet->rotations)
        VECTOR_FOREACH(RotationPart, part, &rotation->parts)
            if (streq(part->secret, name) && streq(part->key_id, key_id)) {
                note_part_revoked(fleet, part);
                if (secret && part->version > 0)
                    secret_note_revoked_upstream(fleet, secret, part->version);
            }
}

void rotations_note_version_revoked(Fleet *fleet, Secret *secret, uint64_t version) {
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

void rotation_start(Fleet *fleet, Rotation *draft, Keys *keys, Vault *vault, const Deed *deed, usec_t now) {
    _cleanup_strings_ Vector names = {0};
    _cleanup_free_ char *subject = NULL, *detail = NULL;

    draft->id = fleet->rotations.count + 1;
    draft->incident = deed->incident;
    draft->started_usec = now;
    string_replace(&draft->author, deed->actor);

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
    audit_add(fleet, &(Deed){deed->actor, "rotate", subject, detail, deed->incident}, now);
}

static void count(PartProgress *progress, bool is_done, const char *name) {
    progress->total++;
    progress->done += is_done;
    if (!is_done && name && progress->missing.count < MISSING_LISTED_MAX)
        vector_push(&progress->missing, name);
}

static uint64_t node_round(const Node *node, CredentialKind kind) {
    return kind == CREDENTIAL_NODE_KEYS     ? node->rounds.keys
           : kind == CREDENTIAL_BROKER_CA   ? node->rounds.authority
           : kind == CREDENTIAL_TASK_TOKENS ? node->rounds.tokens
                                            : node->rounds.coordinator;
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

void rotation_record(Fleet *fleet, const Rotation *rotation, const RotationPart *part, const char *actor,
                     const char *what, usec_t now) {
    _cleanup_free_ char *subject =
        isempty(part->secret) ? xstrdup(credential_kind_names[part->kind]) : xasprintf("secret %s", part->secret);

    audit_add(fleet, &(Deed){actor, "rotate", subject, what, rotation->incident}, now);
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
    rotation_record(fleet, rotation, part, ACTOR_REFIT, what, now);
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
