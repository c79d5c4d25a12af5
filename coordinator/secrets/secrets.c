#include "coordinator/secrets/secrets.h"

#include "coordinator/access/tenants.h"
#include "coordinator/access/tokens.h"
#include "lib/base/text.h"

#define REPEAT_USEC USEC_PER_HOUR

bool secret_is_usable(const Secret *secret) {
    return !isempty(secret->ciphertext) && !secret->is_unreadable;
}

static const Sandbox *find_user(const Fleet *fleet, const Secret *secret) {
    MAP_FOREACH(const Sandbox, sandbox, &fleet->sandboxes)
        if (list_contains(sandbox->settings.profile->secrets, secret->name))
            return sandbox;
    return NULL;
}

/* A new host needs the value again, so that only someone who knows it can send it elsewhere. */
static int check_terms(const Fleet *fleet, const Secret *secret, const SecretChange *change, Error *error) {
    const Sandbox *user;

    if (!streq(change->terms->variable, secret->parsed.variable) && (user = find_user(fleet, secret)))
        return error_set(error, -EBUSY, "the variable cannot change while sandbox %s has this secret", user->name);

    VECTOR_FOREACH(const char, host, &change->terms->hosts)
        if (!change->value && !strings_contain(&secret->parsed.hosts, host))
            return error_set(error, -EINVAL, "to add the host %s, give the value again", host);
    return 0;
}

/* The current key counts as still working, unless a rotation has revoked it at its provider already. */
static void note_unrevoked(const Fleet *fleet, Secret *secret) {
    _cleanup_free_ char *version = xasprintf("%" PRIu64, secret->version);

    VECTOR_FOREACH(const Rotation, rotation, &fleet->rotations)
        VECTOR_FOREACH(const RotationPart, part, &rotation->parts)
            if (part->is_revoked_upstream && part->version == secret->version && streq(part->secret, secret->name) &&
                streq(part->key_id, secret->key_id))
                return;

    list_add(&secret->unrevoked_versions, version);
}

size_t secret_count_unrevoked(const Secret *secret) {
    _cleanup_strings_ Vector versions = list_split(secret->unrevoked_versions);

    return versions.count;
}

void secret_note_revoked_upstream(Fleet *fleet, Secret *secret, uint64_t version) {
    _cleanup_strings_ Vector versions = list_split(secret->unrevoked_versions);
    _cleanup_free_ char *revoked = xasprintf("%" PRIu64, version);
    _cleanup_vector_ Vector rest = {0};

    VECTOR_FOREACH(const char, each, &versions)
        if (version != ALL_OLD_VERSIONS && !streq(each, revoked))
            vector_push(&rest, each);

    free(TAKE_VALUE(secret->unrevoked_versions, strings_join(&rest, ",")));
    fleet_save(fleet, RECORD_SECRET, secret);
}

/* The answer to a rotation can be lost. Much later, or from someone else, the same value is more likely a mistake. */
static bool is_repeated_rotation(const Secret *secret, const Caller *caller, const SecretChange *change, usec_t now) {
    return secret->version > 1 && streq(secret->author, caller->name) && now < secret->changed_usec + REPEAT_USEC &&
           streq(secret->key_id, text_or(change->key_id, ""));
}

/* Each edition has an id of its own, so that none can be taken for another after a backup is restored. */
static void start_edition(Secret *secret, const char *author, usec_t now) {
    string_replace(&secret->id, id_random().hex);
    string_replace(&secret->author, author);
    secret->changed_usec = now;
    memset(secret->reached_usec, 0, sizeof(secret->reached_usec));
}

static void take_terms(Secret *secret, const Terms *terms) {
    _cleanup_json_ json_t *normal = terms_describe(terms);

    free(secret->terms);
    secret->terms = json_format(normal, false);
    terms_done(&secret->parsed);
    terms_parse(secret->terms, &secret->parsed, NULL);
}

/* By id, because a revoked token's name can be given to another. */
static int list_attachers(const Fleet *fleet, const Vector *names, char **ret, Error *error) {
    _cleanup_vector_ Vector ids = {0};

    VECTOR_FOREACH(const char, name, names) {
        const Token *token = token_find_by_name(fleet, name);

        if (!token || token->role == ROLE_VIEWER)
            return argument_error(error, "attach", "names %s, which is no token that can make sandboxes", name);
        vector_push(&ids, token_owner(token));
    }

    *ret = strings_join(&ids, ",");
    return 0;
}

/* `old` is NULL for a new secret. `value` is the one that it is to have, or NULL. */
static int check_change(const Fleet *fleet, const char *name, const Secret *old, const SecretChange *change,
                        const char *value, Error *error) {
    int r;

    if (!old && fleet->secrets.count >= SECRETS_MAX)
        return error_set(error, -EBUSY, "there are %d secrets, which is the limit", SECRETS_MAX);
    if (!old && !change->terms)
        return error_set(error, -ENOENT, "there is no secret %.80s; see `refit secret list`", name);
    if (!value)
        return error_set(error, -EINVAL, "secret %s needs a value", name);
    if (!isempty(value) && change->key_id && strstr(change->key_id, value))
        return argument_error(error, "key_id", "is shown to others, and must not hold the value");
    if (old && old->is_unreadable && !change->replaces_terms)
        return error_set(
            error, -EINVAL,
            "secret %s is unreadable, so its terms may have been changed; give them all to `refit secret set`", name);

    r = secret_check_value(value, error);
    if (r < 0)
        return r;

    return old && change->terms ? check_terms(fleet, old, change, error) : 0;
}

static Secret *add_secret(Fleet *fleet, const char *name) {
    Secret *secret = record_new(RECORD_SECRET);

    string_replace(&secret->name, name);
    map_put(&fleet->secrets, secret->name, secret);
    return secret;
}

static void start_version(const Fleet *fleet, Secret *secret) {
    if (!isempty(secret->ciphertext))
        note_unrevoked(fleet, secret);
    secret->version++;
    string_replace(&secret->old_key_id, secret->key_id);
    string_replace(&secret->key_id, "");
}

int secret_change(Fleet *fleet, const Caller *caller, const Vault *vault, const char *name, const SecretChange *change,
                  Error *error) {
    Secret *old = map_get(&fleet->secrets, name), *secret;
    _cleanup_(text_wipep) char *kept = old ? vault_decrypt(vault, old) : NULL;
    const char *value = text_or(change->value, kept);
    bool is_new_value = !kept || !streq(value, kept);
    usec_t now = fleet_now(fleet).realtime;
    _cleanup_free_ char *attachers = NULL;
    int r;

    r = caller_check(caller, change->terms || change->attachers ? MAY_ADMINISTER : MAY_OPERATE, error);
    if (r < 0)
        return r;

    r = vault_check_not_stale(vault, error);
    if (r < 0)
        return r;

    r = check_change(fleet, name, old, change, value, error);
    if (r < 0)
        return r;

    if (!is_new_value && !change->terms)
        return is_repeated_rotation(old, caller, change, now)
                   ? 0
                   : error_set(error, -EEXIST, "that is the value that secret %s has already", name);
    if (change->attachers && list_attachers(fleet, change->attachers, &attachers, error) < 0)
        return -EINVAL;

    secret = old ? old : add_secret(fleet, name);
    if (is_new_value)
        start_version(fleet, secret);
    string_replace(&secret->key_id, text_or(change->key_id, secret->key_id));
    string_replace(&secret->attachers, text_or(attachers, secret->attachers));
    if (change->terms)
        take_terms(secret, change->terms);

    start_edition(secret, caller->name, now);
    vault_encrypt(vault, secret, value);
    secret->is_unreadable = false;
    fleet_save(fleet, RECORD_SECRET, secret);
    if (change->terms || !kept)
        fleet_refresh_profiles(fleet);
    caller_audit(fleet, caller, name);
    return !old;
}

int secret_revoke(Fleet *fleet, const Caller *caller, Secret *secret, Error *error) {
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    if (!isempty(secret->ciphertext)) {
        note_unrevoked(fleet, secret);
        string_replace(&secret->ciphertext, "");
        start_edition(secret, caller->name, fleet_now(fleet).realtime);
        fleet_save(fleet, RECORD_SECRET, secret);
        fleet_refresh_profiles(fleet);
    }
    caller_audit(fleet, caller, secret->name);
    return 0;
}

int secret_remove(Fleet *fleet, const Caller *caller, Secret *secret, Error *error) {
    const Sandbox *user = find_user(fleet, secret);
    int r;

    r = caller_check(caller, MAY_ADMINISTER, error);
    if (r < 0)
        return r;

    if (user)
        return error_set(error, -EBUSY, "sandbox %s still has secret %s; `refit secret revoke` stops its use at once",
                         user->name, secret->name);

    caller_audit(fleet, caller, secret->name);
    tenants_forget(fleet, RECORD_SECRET, secret->name);
    fleet_delete(fleet, RECORD_SECRET, secret);
    return 0;
}

void secrets_reseal(Fleet *fleet, const Vault *vault) {
    string_replace(&fleet->identity->key_hash, vault_key_hash(vault).hex);
    fleet_save(fleet, RECORD_IDENTITY, fleet->identity);

    MAP_FOREACH(Secret, secret, &fleet->secrets) {
        _cleanup_(text_wipep) char *value = vault_decrypt(vault, secret);

        if (value) {
            vault_encrypt(vault, secret, value);
            fleet_save(fleet, RECORD_SECRET, secret);
        }
    }
}

int secrets_change_key(Fleet *fleet, Vault *vault, Error *error) {
    int r;

    r = vault_check_not_stale(vault, error);
    if (r < 0)
        return r;

    r = vault_change_key(vault, error);
    if (r < 0)
        return r;

    secrets_reseal(fleet, vault);
    return 0;
}
