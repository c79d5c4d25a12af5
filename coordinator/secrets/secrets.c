#include "coordinator/secrets/secrets.h"

#include "coordinator/fleet/profiles.h"
#include "lib/base/digest.h"
#include "lib/base/text.h"

#define REPEAT_USEC USEC_PER_HOUR

int secret_find(const Fleet *fleet, const char *name, Secret **ret, Error *error) {
    *ret = map_get(&fleet->secrets, name);
    return *ret ? 0 : error_set(error, -ENOENT, "there is no secret %.80s; see `refit secret list`", name);
}

bool secret_is_usable(const Secret *secret) {
    return !isempty(secret->ciphertext) && !secret->is_unreadable;
}

bool secret_may_attach(const Secret *secret, Role role, const char *token_id) {
    return role == ROLE_ADMIN ||
           (isempty(secret->attachers) ? role == ROLE_OPERATOR : list_contains(secret->attachers, token_id));
}

static const Sandbox *find_user(const Fleet *fleet, const Secret *secret) {
    MAP_FOREACH(const Sandbox, sandbox, &fleet->sandboxes)
        if (list_contains(sandbox->profile->secrets, secret->name))
            return sandbox;
    return NULL;
}

/* A value may go somewhere new only on the word of someone who knows it. */
static int check_terms(const Fleet *fleet, const Secret *secret, const SecretChange *change, Error *error) {
    const Sandbox *user;

    if (!streq(change->terms->variable, secret->parsed.variable) && (user = find_user(fleet, secret)))
        return error_set(error, -EBUSY, "the variable cannot change while sandbox %s has this secret", user->name);

    VECTOR_FOREACH(const char, host, &change->terms->hosts)
        if (!change->value && !strings_contain(&secret->parsed.hosts, host))
            return error_set(error, -EINVAL, "to add the host %s, give the value again", host);
    return 0;
}

/* An incident's rotation revokes a key that a quarantined node had before it replaces it. */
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
static bool is_repeated_rotation(const Secret *secret, const SecretChange *change, usec_t now) {
    return secret->version > 1 && streq(secret->author, change->author) && now < secret->changed_usec + REPEAT_USEC &&
           streq(secret->key_id, change->key_id ? change->key_id : "");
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

int secret_change(Fleet *fleet, const Vault *vault, const char *name, const SecretChange *change, usec_t now,
                  Error *error) {
    Secret *old = map_get(&fleet->secrets, name), *secret = old;
    _cleanup_(text_wipep) char *kept = old ? vault_decrypt(vault, old) : NULL;
    const char *value = change->value ?: kept;
    bool is_new_value = !kept || !streq(value, kept), changes_grants = change->terms || !kept;
    int r;

    if (vault_check_not_stale(vault, error) < 0)
        return -EBUSY;
    if (!old && fleet->secrets.count >= SECRETS_MAX)
        return error_set(error, -EBUSY, "there are %d secrets, which is the limit", SECRETS_MAX);
    if (!value)
        return error_set(error, -EINVAL, "secret %s needs a value", name);
    if (old && old->is_unreadable && !change->replaces_terms)
        return error_set(
            error, -EINVAL,
            "secret %s is unreadable, so its terms may have been changed; give them all to `refit secret set`", name);
    if (!is_new_value && !change->terms && is_repeated_rotation(old, change, now))
        return 0;
    if (!is_new_value && !change->terms)
        return error_set(error, -EEXIST, "that is the value that secret %s has already", name);

    r = secret_check_value(value, error) ?: old && change->terms ? check_terms(fleet, old, change, error) : 0;
    if (r < 0)
        return r;

    if (!old) {
        secret = record_new(RECORD_SECRET);
        string_replace(&secret->name, name);
        map_put(&fleet->secrets, secret->name, secret);
    }
    if (is_new_value) {
        if (!isempty(secret->ciphertext))
            note_unrevoked(fleet, secret);
        secret->version++;
        string_replace(&secret->old_key_id, secret->key_id);
    }
    string_replace(&secret->key_id, change->key_id ?: is_new_value ? "" : secret->key_id);
    string_replace(&secret->attachers, change->attachers ?: secret->attachers);
    if (change->terms)
        take_terms(secret, change->terms);

    start_edition(secret, change->author, now);
    vault_encrypt(vault, secret, value);
    secret->is_unreadable = false;
    fleet_save(fleet, RECORD_SECRET, secret);
    if (changes_grants)
        profiles_refresh(fleet);
    return !old;
}

void secret_revoke(Fleet *fleet, Secret *secret, const char *author, usec_t now) {
    if (isempty(secret->ciphertext))
        return;

    note_unrevoked(fleet, secret);
    string_replace(&secret->ciphertext, "");
    start_edition(secret, author, now);
    fleet_save(fleet, RECORD_SECRET, secret);
    profiles_refresh(fleet);
}

int secret_remove(Fleet *fleet, Secret *secret, Error *error) {
    const Sandbox *user = find_user(fleet, secret);

    if (user)
        return error_set(error, -EBUSY, "sandbox %s still has secret %s; `refit secret revoke` stops its use at once",
                         user->name, secret->name);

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
    int r = vault_check_not_stale(vault, error) ?: vault_change_key(vault, error);

    if (r >= 0)
        secrets_reseal(fleet, vault);
    return r;
}

int secrets_check_together(const Fleet *fleet, const Vector *names, Error *error) {
    if (names->count > SANDBOX_SECRETS_MAX)
        return error_set(error, -EINVAL, "a sandbox may have at most %d secrets", SANDBOX_SECRETS_MAX);

    for (size_t i = 0; i < names->count; i++)
        for (size_t j = 0; j < i; j++) {
            const Secret *one = map_get(&fleet->secrets, names->items[j]),
                         *other = map_get(&fleet->secrets, names->items[i]);

            if (streq(one->parsed.variable, other->parsed.variable))
                return error_set(error, -EINVAL, "secrets %s and %s would both set %s", one->name, other->name,
                                 one->parsed.variable);
        }
    return 0;
}
