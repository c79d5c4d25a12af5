/* refit incident rotate. The coordinator keeps the list of what is to be done, so this command keeps nothing, and asks
 * at each step what is left. It does only the steps that need the operator's machine: saving new API tokens, and
 * running the scripts that talk to the secrets' providers. */
#include "cli/incident/incident.h"
#include "cli/secret-value.h"
#include "lib/base/base64.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/progress.h"
#include "lib/base/schema.h"
#include "lib/base/text.h"

#define POLL_USEC (100 * USEC_PER_MSEC)

/* The operator's own new token is saved under this name before it is in force. No token's name starts with '_'. */
#define OWN_TOKEN_NAME "_own.token"

typedef struct Rotator {
    Invocation *invocation;
    usec_t timeout_usec;
    const char *tokens_folder;
    json_t *mint, *revoke; /* scripts, by secret */
    json_t *failures;      /* of those, by secret */
    json_t *rotation;
    bool has_new_token;
} Rotator;

static void rotator_done(Rotator *rotator) {
    json_decref(rotator->mint);
    json_decref(rotator->revoke);
    json_decref(rotator->failures);
    json_decref(rotator->rotation);
}

/* Repeats a request while the coordinator is down, which is safe for every request here. Takes `body`. */
static int call_until_answered(const Rotator *rotator, const char *method, const char *path, json_t *body,
                               json_t **ret) {
    usec_t deadline = now_monotonic() + rotator->timeout_usec;
    bool has_warned = false;
    int r;

    while ((r = remote_call(rotator->invocation, method, path, body, ret)) == -ENOTCONN && now_monotonic() < deadline) {
        if (!has_warned)
            log_warning("Waiting for the coordinator: %s", rotator->invocation->error->message);
        has_warned = true;
        sleep_usec(POLL_USEC);
    }
    json_decref(body);
    return r;
}

/* Makes a request below the rotation, and keeps the rotation as the reply gives it. */
static int update_rotation(Rotator *rotator, const char *method, const char *suffix, json_t *body) {
    _cleanup_free_ char *path =
        xasprintf("/v1/rotations/%" PRIu64 "%s", json_count_at(rotator->rotation, "id"), suffix);
    json_t *newer;
    int r;

    r = call_until_answered(rotator, method, path, body, &newer);
    if (r < 0)
        return r;

    json_decref(rotator->rotation);
    rotator->rotation = newer;
    return 0;
}

static int read_scripts(const Invocation *invocation, const char *name, json_t **ret) {
    _cleanup_vector_ Vector values = arguments_values(&invocation->arguments, name);

    *ret = json_object();
    VECTOR_FOREACH(const char, value, &values) {
        size_t length = strcspn(value, "=");

        if (length == 0 || length + 1 >= strlen(value) || memchr(value, ' ', length) ||
            json_object_setn_new(*ret, value, length, json_string(value + length + 1)) < 0)
            return error_set(invocation->error, -EINVAL, "--%s must be SECRET=SCRIPT, or *=SCRIPT for every secret",
                             name);
    }
    return 0;
}

static const char *find_script(const json_t *scripts, const json_t *part) {
    const char *own = json_string_value(json_object_get(scripts, json_text_at(part, "secret")));

    return text_or(own, json_string_value(json_object_get(scripts, "*")));
}

/* An earlier run may have ended just after it replaced the token that this one was given. */
static int begin_rotation(Rotator *rotator) {
    static const BodyKey keys[] = {{"all", "all", AS_FLAG},
                                   {"only", "only", AS_LIST},
                                   {"node", "node"},
                                   {"incident", "incident", AS_COUNT},
                                   {"dry-run", "dry_run", AS_FLAG},
                                   {0}};
    Invocation *invocation = rotator->invocation;
    const char *resumed = option(invocation, "resume");
    _cleanup_free_ char *path = resumed ? route("/v1/rotations/", resumed, NULL) : xstrdup("/v1/rotations"),
                        *own = path_join(rotator->tokens_folder, OWN_TOKEN_NAME);
    _cleanup_json_ json_t *body = json_object();
    _cleanup_(text_wipep) char *token = NULL;
    int r;

    r = remote_fill_body(invocation, keys, body);
    if (r < 0)
        return r;

    r = remote_call(invocation, "GET", "/v1/session", NULL, NULL);
    if (r == -EACCES && file_read_text(own, KIB, &token, NULL) >= 0 &&
        api_client_init(&invocation->api, invocation->url, token) >= 0) {
        log_info("Your token is refused. Going on with the one in %s.", own);
        rotator->has_new_token = true;
    } else if (r < 0 && r != -ENOTCONN)
        return r;

    return call_until_answered(rotator, resumed ? "GET" : "POST", path, resumed ? NULL : json_incref(body),
                               &rotator->rotation);
}

static const json_t *find_part(const Rotator *rotator, const char *kind) {
    JSON_FOREACH(part, json_at(rotator->rotation, "parts"))
        if (streq(json_text_at(part, "kind"), kind))
            return part;
    return NULL;
}

static int keep_token(const Rotator *rotator, const char *name, const char *token) {
    _cleanup_free_ char *path = path_join(rotator->tokens_folder, name);
    _cleanup_(text_wipep) char *line = xasprintf("%s\n", token);
    Error *error = rotator->invocation->error;
    int r;

    r = folder_make(rotator->tokens_folder, 0700, error);
    if (r < 0)
        return r;

    return file_write_text(path, line, 0600, error);
}

static int replace_token(Rotator *rotator, const char *name, bool is_own) {
    _cleanup_free_ char *path = route("/v1/tokens/", name, "/secret"), *file = xasprintf("%s.token", name);
    Invocation *invocation = rotator->invocation;
    _cleanup_(text_wipep) char *token = NULL;
    Digest hash;
    Pin pin;
    int r;

    if (!name_is_valid(name) || base64_decode_exact(json_text_at(rotator->rotation, "pin"), &pin, sizeof(pin)) < 0)
        return error_set(invocation->error, -EBADMSG, "the coordinator's reply is malformed");

    token = token_generate(&pin);
    token_parse(token, &hash, NULL);
    r = keep_token(rotator, is_own ? OWN_TOKEN_NAME : file, token);
    if (r < 0)
        return r;

    r = call_until_answered(rotator, "PUT", path, json_build("{ss}", "sha256", hash.hex), NULL);
    if (r == -ENOENT)
        return 0;
    if (!is_own || (r < 0 && r != -EACCES))
        return r;

    /* If it was refused, the first try may have worked and only its answer been lost. */
    api_client_init(&invocation->api, invocation->url, token);
    rotator->has_new_token = true;
    r = call_until_answered(rotator, "GET", "/v1/session", NULL, NULL);
    if (r < 0)
        return r;

    return keep_token(rotator, file, token);
}

static bool is_missing(const json_t *part, const char *name) {
    JSON_FOREACH(missing, json_at(part, "missing"))
        if (streq(json_text_at(missing, "name"), name))
            return true;
    return false;
}

/* The operator's own token goes first, in case that is the one which was stolen. */
static int replace_own_token(Rotator *rotator, const json_t *part, const char *name) {
    _cleanup_free_ char *file = xasprintf("%s.token", name);

    /* An earlier run replaced it, and ended before it saved the token under its name. */
    if (rotator->has_new_token && !is_missing(part, name) && name_is_valid(name))
        return keep_token(rotator, file, rotator->invocation->api.token);

    if (json_array_size(json_at(part, "missing")) == 0)
        return 0;
    return replace_token(rotator, name, true);
}

static int replace_tokens(Rotator *rotator) {
    _cleanup_json_ json_t *caller = NULL;
    const json_t *part = find_part(rotator, "api-tokens");
    const char *own;
    int r;

    if (!part)
        return 0;

    r = call_until_answered(rotator, "GET", "/v1/session", NULL, &caller);
    if (r < 0)
        return r;

    own = json_text_at(caller, "name");
    r = replace_own_token(rotator, part, own);
    if (r < 0)
        return r;

    for (;;) {
        const json_t *missing;

        r = update_rotation(rotator, "GET", "", NULL);
        if (r < 0)
            return r;

        missing = json_at(find_part(rotator, "api-tokens"), "missing");
        if (json_array_size(missing) == 0)
            return 0;

        JSON_FOREACH(token, missing) {
            const char *name = json_text_at(token, "name");

            r = replace_token(rotator, name, streq(name, own));
            if (r < 0)
                return r;
        }
    }
}

static int note_step(Rotator *rotator, const json_t *part, const char *step, const char *key_id) {
    _cleanup_free_ char *suffix = route("/secrets/", json_text_at(part, "secret"), NULL);

    return update_rotation(rotator, "POST", suffix, json_build("{ss ss*}", "step", step, "key_id", key_id));
}

/* Records the failure and gives 0, so that the other secrets are still rotated. */
static int note_failure(Rotator *rotator, const json_t *part, const char *message) {
    _cleanup_free_ char *note = xasprintf("Rotating secret %s: %s", json_text_at(part, "secret"), message);

    json_object_set_new(rotator->failures, json_text_at(part, "secret"), json_text(message));
    incident_add_note(rotator->invocation, json_count_at(rotator->rotation, "incident"), text_disarm(note));
    return 0;
}

static int mint_secret(Rotator *rotator, const json_t *part) {
    const char *name = json_text_at(part, "secret"), *script = find_script(rotator->mint, part);
    _cleanup_free_ char *path = route("/v1/secrets/", name, "/rotate");
    _cleanup_(secret_value_done) SecretValue value = {0};
    Error *error = rotator->invocation->error;
    int r;

    if (!script || !streq(json_text_at(part, "value"), "unchanged"))
        return 0;
    if (json_is_true(json_at(part, "minting")))
        log_warning("An earlier run may have minted a key for %s that was never stored. Look for it at its provider.",
                    name);

    r = note_step(rotator, part, "minting", NULL);
    if (r < 0)
        return r;

    if (secret_value_mint(script, name, &value, error) < 0)
        return note_failure(rotator, part, error->message);

    r = call_until_answered(rotator, "POST", path,
                            json_build("{ss so}", "value", value.value, "key_id", json_text(value.key_id)), NULL);
    if (r == -ENOTCONN)
        return secret_explain_unsent(value.key_id, name, r, error);
    if (r < 0) {
        secret_explain_unsent(value.key_id, name, r, error);
        return note_failure(rotator, part, error->message);
    }

    return 0;
}

static int revoke_key(Rotator *rotator, const json_t *part, const char *key_id) {
    const char *script = find_script(rotator->revoke, part), *new_key_id = json_text_at(part, "new_key_id");

    if (!script || isempty(key_id))
        return 0;
    if (streq(key_id, new_key_id))
        return note_failure(rotator, part, "its new key has the old one's id, so revoking that would end the new one");
    if (secret_run_revoke(script, json_text_at(part, "secret"), key_id, new_key_id, rotator->invocation->error) < 0)
        return note_failure(rotator, part, rotator->invocation->error->message);
    return note_step(rotator, part, "revoked-upstream", key_id);
}

/* A key that a quarantined node had is revoked before it is replaced. */
static int revoke_exposed_key(Rotator *rotator, const json_t *part) {
    if (!json_is_true(json_at(part, "revokes_first")) || json_is_true(json_at(part, "revoked_upstream")))
        return 0;

    return revoke_key(rotator, part, json_text_at(part, "old_key_id"));
}

/* The old key of a secret whose value has not changed is still in use, and is left working. */
static int revoke_remaining_keys(Rotator *rotator, const json_t *part) {
    int r;

    if (!json_is_true(json_at(part, "revokes_first")) && !json_is_true(json_at(part, "revoked_upstream")) &&
        !streq(json_text_at(part, "value"), "unchanged")) {
        r = revoke_key(rotator, part, json_text_at(part, "old_key_id"));
        if (r < 0)
            return r;
    }

    JSON_FOREACH(key_id, json_at(part, "earlier_key_ids")) {
        r = revoke_key(rotator, part, json_string_value(key_id));
        if (r < 0)
            return r;
    }

    return 0;
}

static int for_each_secret(Rotator *rotator, int (*step)(Rotator *, const json_t *)) {
    _cleanup_json_ json_t *parts = json_incref(json_at(rotator->rotation, "parts"));
    int r;

    JSON_FOREACH(part, parts) {
        if (!json_is_string(json_at(part, "secret")))
            continue;

        r = step(rotator, part);
        if (r < 0)
            return r;
    }

    return 0;
}

static int await_nodes(Rotator *rotator) {
    _cleanup_(progress_done) Progress progress = {.log_interval_usec = 5 * USEC_PER_SEC};
    usec_t deadline = now_monotonic() + rotator->timeout_usec;

    for (;; sleep_usec(POLL_USEC)) {
        uint64_t done = 0, total = 0;
        bool is_waiting = false;
        int r;

        r = update_rotation(rotator, "GET", "", NULL);
        if (r < 0)
            return r;

        JSON_FOREACH(part, json_at(rotator->rotation, "parts")) {
            done += json_count_at(part, "done");
            total += json_count_at(part, "total");
            is_waiting |= json_array_size(json_at(part, "missing")) > 0;
        }
        if (!is_waiting || now_monotonic() >= deadline)
            return 0;
        progress_show(&progress, done, total, "waiting for the nodes");
    }
}

/* Why the secret does not get a new value, or NULL if it does. */
static const char *explain_value(const Rotator *rotator, const json_t *part, bool is_plan) {
    if (streq(json_text_at(part, "value"), "revoked") && find_script(rotator->mint, part))
        return "it stays revoked, until `refit secret set` gives it a new value";
    if (!streq(json_text_at(part, "value"), "unchanged"))
        return NULL;
    if (!find_script(rotator->mint, part))
        return "it has no --mint command, so it is not replaced";
    return is_plan ? NULL : "it is not replaced";
}

static const char *explain_old_key(const Rotator *rotator, const json_t *part, bool is_plan) {
    if (json_is_true(json_at(part, "revoked_upstream")))
        return NULL;
    if (isempty(json_text_at(part, "old_key_id")))
        return "no id is stored for its old key, so revoke that at its provider by hand, and then run `refit secret "
               "confirm`";
    if (!find_script(rotator->revoke, part))
        return "it has no --revoke command, so its old key works until you revoke it at its provider";
    return is_plan ? NULL : "its old key is not revoked at its provider";
}

static void add_left(json_t *left, const json_t *part, const char *what) {
    if (!isempty(what))
        json_array_append_new(left, JSON_OBJECT({"kind", json_incref(json_at(part, "kind"))},
                                                {"secret", json_incref(json_at(part, "secret"))},
                                                {"reason", json_text(what)}));
}

static json_t *list_left(const Rotator *rotator, bool is_plan) {
    json_t *left = json_array();

    JSON_FOREACH(part, json_at(rotator->rotation, "parts")) {
        const char *secret = json_text_at(part, "secret");

        add_left(left, part, json_text_at(part, "problem"));
        if (!isempty(secret)) {
            add_left(left, part, explain_value(rotator, part, is_plan));
            add_left(left, part, explain_old_key(rotator, part, is_plan));
            add_left(left, part, json_string_value(json_object_get(rotator->failures, secret)));
        }

        JSON_FOREACH(key_id, json_at(part, "earlier_key_ids")) {
            _cleanup_free_ char *what =
                xasprintf("key %s, from an earlier rotation, is not known to be revoked", json_string_value(key_id));

            add_left(left, part, is_plan && find_script(rotator->revoke, part) ? NULL : what);
        }

        JSON_FOREACH(missing, json_at(part, "missing")) {
            bool is_silent = json_is_true(json_at(missing, "silent"));
            _cleanup_free_ char *what =
                xasprintf("%s %s", json_text_at(missing, "name"),
                          is_silent ? "is silent, and catches up when it returns" : "has not confirmed");

            add_left(left, part, is_silent || !is_plan ? what : NULL);
        }
    }
    return left;
}

static void print_rotation(const Rotator *rotator, bool is_plan) {
    static const Column columns[] = {{"KIND", "kind"},
                                     {"SECRET", "secret"},
                                     {"STATE", "state"},
                                     {"DONE", "done"},
                                     {"OF", "total"},
                                     {"TO 100%", "seconds", SHOW_SECONDS},
                                     {0}};
    const json_t *rotation = rotator->rotation, *left = json_at(rotation, "left");

    if (is_plan)
        puts("This would be rotated, and nothing has been changed:");
    else
        print_line("Rotation %" PRIu64 ", in incident %" PRIu64 ":", json_count_at(rotation, "id"),
                   json_count_at(rotation, "incident"));
    if (json_array_size(json_at(rotation, "parts")) == 0)
        puts("Nothing: no secret was exposed. --all rotates every credential.");
    else
        print_table(json_at(rotation, "parts"), columns);

    JSON_FOREACH(part, json_at(rotation, "parts"))
        if (is_plan && json_is_true(json_at(part, "revokes_first")) && find_script(rotator->revoke, part))
            print_line("A quarantined node had %s, so it would be revoked first.", json_text_at(part, "secret"));

    if (json_array_size(left) > 0)
        puts(is_plan ? "\nThis could not be done:" : "\nNot done:");
    JSON_FOREACH(item, left)
        print_line("  %s: %s", text_or(json_string_value(json_at(item, "secret")), json_text_at(item, "kind")),
                   json_text_at(item, "reason"));
    if (json_array_size(left) > 0 && !is_plan)
        print_line("`refit incident rotate --resume %" PRIu64 "` goes on with it.", json_count_at(rotation, "id"));
}

static int run_steps(Rotator *rotator) {
    int r;

    r = replace_tokens(rotator);
    if (r < 0)
        return r;

    r = for_each_secret(rotator, revoke_exposed_key);
    if (r < 0)
        return r;

    r = for_each_secret(rotator, mint_secret);
    if (r < 0)
        return r;

    r = await_nodes(rotator);
    if (r < 0)
        return r;

    r = for_each_secret(rotator, revoke_remaining_keys);
    if (r < 0)
        return r;

    return update_rotation(rotator, "POST", "/end", NULL);
}

static int rotate(Rotator *rotator) {
    int r;

    log_info("Rotation %" PRIu64 " began at %.19sZ. If this is interrupted, run it again.",
             json_count_at(rotator->rotation, "id"), json_text_at(rotator->rotation, "started"));
    if (json_is_true(json_at(rotator->rotation, "resumed")))
        log_warning(
            "This goes on with that one. What it has replaced is not replaced again; run it once more for that.");

    r = run_steps(rotator);

    if (rotator->has_new_token)
        log_warning("The API tokens are replaced, and yours too. The new ones are in %s: give each to its user.",
                    rotator->tokens_folder);
    return r;
}

/* Checks that the new tokens can be saved, before any token is replaced. */
static int check_tokens_folder(const Rotator *rotator) {
    _cleanup_vector_ Vector kinds = arguments_values(&rotator->invocation->arguments, "only");
    _cleanup_(scratch_removep) char *trial = NULL;
    Error *error = rotator->invocation->error;

    if (flag(rotator->invocation, "dry-run") ||
        (!flag(rotator->invocation, "all") && !strings_contain(&kinds, "api-tokens")))
        return 0;
    if (folder_make(rotator->tokens_folder, 0700, error) < 0 || scratch_make(rotator->tokens_folder, &trial, error) < 0)
        return error_prefix(error, -EINVAL, "--tokens-to must be a folder that can be written");
    return 0;
}

int run_rotate_credentials(Invocation *invocation) {
    _cleanup_(rotator_done)
        Rotator rotator = {.invocation = invocation,
                           .tokens_folder = text_or(option(invocation, "tokens-to"), "refit-tokens"),
                           .failures = json_object()};
    bool is_plan = flag(invocation, "dry-run");
    int r;

    if (remote_read_deadline(invocation, &rotator.timeout_usec) < 0)
        return -EINVAL;

    r = read_scripts(invocation, "mint", &rotator.mint);
    if (r < 0)
        return r;

    r = read_scripts(invocation, "revoke", &rotator.revoke);
    if (r < 0)
        return r;

    r = check_tokens_folder(&rotator);
    if (r < 0)
        return r;

    r = begin_rotation(&rotator);
    if (r < 0)
        return r;

    if (!is_plan) {
        r = rotate(&rotator);
        if (r < 0)
            return r;
    }

    json_object_set_new(rotator.rotation, "left", list_left(&rotator, is_plan));
    if (invocation->json)
        print_json(rotator.rotation);
    else
        print_rotation(&rotator, is_plan);
    return !is_plan && json_array_size(json_at(rotator.rotation, "left")) > 0;
}
