/* refit secret: keys that sandboxes use and never hold. */
#include "cli/amounts.h"
#include "cli/remote.h"
#include "cli/secret-value.h"
#include "lib/base/log.h"
#include "lib/base/progress.h"
#include "lib/base/text.h"

#define POLL_USEC (50 * USEC_PER_MSEC)

static char *secret_path(const Invocation *invocation, const char *suffix) {
    return route("/v1/secrets/", operand(invocation, 0), suffix);
}

static int run_set(Invocation *invocation) {
    static const BodyKey keys[] = {
        {"env", "variable"},
        {"host", "hosts", AS_LIST},
        {"method", "methods", AS_LIST},
        {"path", "paths", AS_LIST},
        {"header", "header"},
        {"token-ttl", "token_seconds", AS_SECONDS},
        {"price", "prices", AS_PRICES},
        {"free", "free", AS_FLAG},
        {"free-field", "free_fields", AS_LIST},
        {"attach", "attach", AS_LIST},
        {"key-id", "key_id"},
        {0},
    };
    _cleanup_json_ json_t *body = json_object(), *secret = NULL;
    _cleanup_free_ char *path = secret_path(invocation, NULL);
    _cleanup_(secret_value_done) SecretValue value = {0};
    bool keeps = flag(invocation, "keep-value");
    int r;

    if (!keeps && (!flag(invocation, "env") || !flag(invocation, "host")))
        return error_set(invocation->error, -EINVAL,
                         "give --env and --host; `refit secret rotate` changes only the value");

    r = remote_fill_body(invocation, keys, body);
    if (r < 0)
        return r;

    r = remote_connect(invocation);
    if (r < 0)
        return r;

    if (!keeps) {
        r = secret_value_read(operand(invocation, 0), &value, invocation->error);
        if (r < 0)
            return r;

        json_object_set_new(body, "value", json_string(value.value));
    }

    /* With --keep-value, --free must remove the old prices, and --price must end being free. */
    if (flag(invocation, "free") && !flag(invocation, "price"))
        json_object_set_new(body, "prices", json_object());
    if (flag(invocation, "price") && !flag(invocation, "free"))
        json_object_set_new(body, "free", json_false());

    r = remote_call(invocation, keeps ? "PATCH" : "PUT", path, body, &secret);
    if (r < 0)
        return r;

    return print_outcome(invocation->json, secret,
                         "Secret %s is at version %" PRIu64 ". A sandbox made with --secret %s finds a token in %s.",
                         json_text_at(secret, "name"), json_count_at(secret, "version"), json_text_at(secret, "name"),
                         json_text_at(secret, "variable"));
}

static bool is_everywhere(const json_t *secret) {
    return json_count_at(secret, "nodes.confirmed") == json_count_at(secret, "nodes.total");
}

static int await_nodes(Invocation *invocation, usec_t timeout, json_t **secret) {
    _cleanup_(progress_done) Progress progress = {.log_interval_usec = 2 * USEC_PER_SEC};
    _cleanup_free_ char *path = secret_path(invocation, NULL);
    usec_t start = now_monotonic();

    while (!is_everywhere(*secret) && now_monotonic() - start < timeout) {
        uint64_t confirmed = json_count_at(*secret, "nodes.confirmed"), total = json_count_at(*secret, "nodes.total");
        int r;

        progress_show(&progress, confirmed, total, "%" PRIu64 " of %" PRIu64 " nodes have confirmed", confirmed, total);
        sleep_usec(POLL_USEC + MIN((now_monotonic() - start) / 10, USEC_PER_SEC));

        /* A coordinator that restarts meanwhile is waited for, as the nodes are. */
        r = remote_refresh(invocation, path, secret);
        if (r == -ENOENT || r == -ENOKEY)
            return r;
    }
    return 0;
}

static void print_progress(const json_t *secret) {
    uint64_t confirmed = json_count_at(secret, "nodes.confirmed"), total = json_count_at(secret, "nodes.total");
    const char *percent;
    json_t *seconds;

    if (total == 0) {
        puts("No node needs it.");
        return;
    }

    print_line("%" PRIu64 " of %" PRIu64 " %s confirmed.", confirmed, total, plural(total, "node has", "nodes have"));
    json_object_foreach(json_at(secret, "nodes.seconds_to_percent"), percent, seconds)
        if (json_is_number(seconds))
            print_line("  %3s%% after %.3f s", percent, json_number_value(seconds));

    JSON_FOREACH(node, json_at(secret, "nodes.missing"))
        if (json_is_true(json_at(node, "silent")))
            print_line("Missing: %s is silent. It stops brokering by %.19sZ.", json_text_at(node, "node"),
                       json_text_at(node, "lease_ends"));
        else
            print_line("Missing: %s; see `refit node show %s`.", json_text_at(node, "node"),
                       json_text_at(node, "node"));
    if (total - confirmed > json_array_size(json_at(secret, "nodes.missing")))
        print_line("Missing: %" PRIu64 " more.", total - confirmed - json_array_size(json_at(secret, "nodes.missing")));
}

/* Tells the coordinator that a key is revoked at its provider. A `version` of 0 means every key but the one in use. */
static int note_revoked_upstream(Invocation *invocation, uint64_t version, json_t **secret) {
    _cleanup_free_ char *path = secret_path(invocation, "/revoked-upstream");
    _cleanup_json_ json_t *body = version > 0 ? JSON_OBJECT({"version", json_count(version)}) : json_object();
    json_t *newer;
    int r;

    r = remote_call(invocation, "POST", path, body, &newer);
    if (r < 0)
        return r;

    json_decref(*secret);
    *secret = newer;
    return 0;
}

/* `revoke_result` is that of the --revoke command for `old_version`. The nodes have been told even if that failed. */
static int report_rotation(Invocation *invocation, json_t *before, uint64_t old_version, int revoke_result) {
    _cleanup_json_ json_t *secret = json_incref(before);

    if (flag(invocation, "revoke") && revoke_result >= 0 && note_revoked_upstream(invocation, old_version, &secret) < 0)
        log_warning("The coordinator has not heard that the old key is revoked: %s", invocation->error->message);

    json_object_set_new(secret, "revoked_upstream", json_boolean(flag(invocation, "revoke") && revoke_result >= 0));
    if (invocation->json)
        print_json(secret);
    else {
        print_line("Secret %s is %s at version %" PRIu64 ".", json_text_at(secret, "name"),
                   json_text_at(secret, "state"), json_count_at(secret, "version"));
        print_progress(secret);
        puts(json_is_true(json_at(secret, "revoked_upstream"))
                 ? "The old key is revoked at its provider."
                 : "The old key works until you revoke it at its provider. Then run `refit secret confirm`.");
    }

    if (revoke_result < 0)
        return revoke_result;
    return !is_everywhere(secret);
}

static int send_value(Invocation *invocation, const SecretValue *value, json_t **ret) {
    const char *key_id = text_or(option(invocation, "key-id"), value->key_id);
    _cleanup_json_ json_t *body = json_build("{ss so}", "value", value->value, "key_id", json_text(key_id));
    _cleanup_free_ char *path = secret_path(invocation, "/rotate");
    int r = remote_call(invocation, "POST", path, body, ret);

    if (r < 0 && flag(invocation, "mint"))
        return secret_explain_unsent(key_id, operand(invocation, 0), r, invocation->error);
    return r;
}

/* Refuses to run --revoke with no id, because the script might then revoke every key, or none. */
static int find_old_key_id(const Invocation *invocation, const char *stored, const char **ret, Error *error) {
    const char *id = text_or(option(invocation, "old-key-id"), stored);

    if (flag(invocation, "revoke") && isempty(id))
        return error_set(error, -EINVAL, "--revoke needs the old key's id, and none is stored; give --old-key-id");

    *ret = id;
    return 0;
}

/* Runs the --revoke command, if one was given. */
static int revoke_at_provider(const Invocation *invocation, const char *stored_id, const char *new_key_id,
                              Error *error) {
    const char *old_key_id;
    int r;

    if (!flag(invocation, "revoke"))
        return 0;

    r = find_old_key_id(invocation, stored_id, &old_key_id, error);
    if (r < 0)
        return r;

    return secret_run_revoke(option(invocation, "revoke"), operand(invocation, 0), old_key_id, new_key_id, error);
}

static int run_rotate(Invocation *invocation) {
    _cleanup_(secret_value_done) SecretValue value = {0};
    _cleanup_free_ char *path = secret_path(invocation, NULL);
    _cleanup_json_ json_t *before = NULL, *changed = NULL, *secret = NULL;
    const char *old_key_id;
    const char *name = operand(invocation, 0), *mint = option(invocation, "mint");
    usec_t timeout;
    int r;

    r = remote_read_deadline(invocation, &timeout);
    if (r < 0)
        return r;

    r = remote_call(invocation, "GET", path, NULL, &before);
    if (r < 0)
        return r;

    r = find_old_key_id(invocation, json_text_at(before, "key_id"), &old_key_id, invocation->error);
    if (r < 0)
        return r;

    if (mint)
        r = secret_value_mint(mint, name, &value, invocation->error);
    else
        r = secret_value_read(name, &value, invocation->error);
    if (r < 0)
        return r;

    r = send_value(invocation, &value, &changed);
    if (r < 0)
        return r;

    if (json_count_at(changed, "version") == json_count_at(before, "version")) {
        if (mint)
            return error_set(invocation->error, -EEXIST, "--mint gave the value that secret %s has already", name);
        log_warning("Secret %s has had this value since %.19sZ, so this repeats that rotation.", name,
                    json_text_at(changed, "changed"));
    }

    /* Another rotation may follow meanwhile, so the ids are those of this one. */
    secret = json_incref(changed);
    r = await_nodes(invocation, timeout, &secret);
    if (r < 0)
        return error_prefix(invocation->error, r, "the value is changed, and the old key is not revoked");

    r = revoke_at_provider(invocation, json_text_at(changed, "old_key_id"), json_text_at(changed, "key_id"),
                           invocation->error);
    return report_rotation(invocation, secret, json_count_at(changed, "version") - 1, r);
}

/* Nothing depends on the key any more, so its provider is told before any node is waited for. */
static int run_revoke(Invocation *invocation) {
    _cleanup_free_ char *path = secret_path(invocation, "/revoke");
    _cleanup_json_ json_t *secret = NULL;

    usec_t timeout;
    Error failure;
    int r;

    r = remote_read_deadline(invocation, &timeout);
    if (r < 0)
        return r;

    r = remote_call(invocation, "POST", path, NULL, &secret);
    if (r < 0)
        return r;

    r = revoke_at_provider(invocation, json_text_at(secret, "key_id"), "", &failure);
    if (await_nodes(invocation, timeout, &secret) < 0)
        log_warning("%s", invocation->error->message);
    if (r < 0)
        *invocation->error = failure;

    return report_rotation(invocation, secret, json_count_at(secret, "version"), r);
}

static int run_confirm(Invocation *invocation) {
    _cleanup_json_ json_t *secret = NULL;
    int r;

    r = note_revoked_upstream(invocation, 0, &secret);
    if (r < 0)
        return r;

    return print_outcome(invocation->json, secret,
                         "Every earlier key of secret %s now counts as revoked at its provider.",
                         json_text_at(secret, "name"));
}

static int run_list(Invocation *invocation) {
    static const Column columns[] = {
        {"SECRET", "name"},
        {"STATE", "state"},
        {"VERSION", "version"},
        {"VARIABLE", "variable"},
        {"HOSTS", "hosts"},
        {"SANDBOXES", "sandboxes"},
        {"NODES", "nodes.total"},
        {"CONFIRMED", "nodes.confirmed"},
        {"OLD KEYS NOT REVOKED", "unrevoked_keys"},
        {"CHANGED", "changed", SHOW_TIME},
        {0},
    };

    return remote_list(invocation, "/v1/secrets", "secrets", columns);
}

static void print_secret(const json_t *secret) {
    static const Column columns[] = {
        {"Secret", "name"},
        {"State", "state"},
        {"Version", "version"},
        {"Key id", "key_id"},
        {"Key id before", "old_key_id"},
        {"Old keys not revoked", "unrevoked_keys"},
        {"Changed", "changed", SHOW_TIME},
        {"By", "author"},
        {"Variable", "variable"},
        {"Hosts", "hosts"},
        {"Methods", "methods"},
        {"Paths", "paths"},
        {"Header", "header"},
        {"May attach", "attach"},
        {"Tenants", "tenants"},
        {"Token seconds", "token_seconds"},
        {"Free", "free"},
        {"Free fields", "free_fields"},
        {"Sandboxes", "sandboxes"},
        {0},
    };
    const char *model;
    json_t *price;

    print_record(secret, columns);
    json_object_foreach(json_at(secret, "prices"), model, price) {
        _cleanup_free_ char *text = amounts_format(price);

        print_line("Price of %s: %s", model, text);
    }
    print_progress(secret);
}

static int print_all(Invocation *invocation) {
    static const Column columns[] = {
        {"ALARM", "kind"},
        {"SANDBOX", "sandbox"},
        {"NODE", "node"},
        {"TIMES", "count"},
        {"LAST", "last", SHOW_TIME},
        {"DETAIL", "detail"},
        {0},
    };
    _cleanup_json_ json_t *all = NULL, *alarms = NULL;
    int r;

    r = remote_call(invocation, "GET", "/v1/secrets", NULL, &all);
    if (r < 0)
        return r;

    r = remote_call(invocation, "GET", "/v1/alarms", NULL, &alarms);
    if (r < 0)
        return r;

    if (invocation->json) {
        json_object_update(all, alarms);
        print_json(all);
        return 0;
    }

    JSON_FOREACH(secret, json_at(all, "secrets")) {
        print_secret(secret);
        puts("");
    }
    if (json_array_size(json_at(alarms, "alarms")) == 0)
        puts("No alarms.");
    else
        print_table(json_at(alarms, "alarms"), columns);
    return 0;
}

static int run_status(Invocation *invocation) {
    _cleanup_json_ json_t *secret = NULL;
    _cleanup_free_ char *path = NULL;
    int r;

    if (!operand(invocation, 0))
        return print_all(invocation);

    path = secret_path(invocation, NULL);
    r = remote_call(invocation, "GET", path, NULL, &secret);
    if (r < 0)
        return r;

    print_result(invocation->json, secret, print_secret);
    return 0;
}

static int run_remove(Invocation *invocation) {
    return remote_delete(invocation, "/v1/secrets/", "Removed secret");
}

#define KEY_ID_OPTION \
    { "key-id", "ID", "What its provider calls this key, for --revoke later" }
#define OLD_KEY_ID_OPTION \
    { "old-key-id", "ID", "The id for --revoke, in place of the stored one" }
#define DEADLINE_OPTION \
    { "deadline", "TIME", "How long to wait for the nodes (default: " DEFAULT_DEADLINE ")" }

static const Option set_options[] = {
    {"env", "NAME", "The variable in which a task finds its token"},
    {"host", "NAME[:PORT]", "A host that the key may be sent to", .repeats = true},
    {"method", "METHOD", "Only for this method", .repeats = true},
    {"path", "PREFIX", "Only for paths that start so", .repeats = true},
    {"header", "NAME", "A header that carries the key, beside the usual ones"},
    {"attach", "TOKEN", "The name of an API token that may attach it, in place of any operator's", .repeats = true},
    {"price", "MODEL,KEY=N,...", "For a million tokens: input, output, cache_write, cache_read; for each: web_search",
     .repeats = true},
    {"free-field", "NAME", "A field of requests or of their usage that you know to cost nothing", .repeats = true},
    {"free", NULL, "Its requests cost no money"},
    {"token-ttl", "TIME", "How long each token lasts (default: 0, as long as a process of its task lives)"},
    KEY_ID_OPTION,
    {"keep-value", NULL, "Read no value, and change only what is given"},
    {0},
};

static const Option rotate_options[] = {
    {"mint", "SCRIPT", "A shell command that prints the new value, and its id on a second line"},
    {"revoke", "SCRIPT", "A shell command that revokes $REFIT_OLD_KEY_ID, run after the wait"},
    OLD_KEY_ID_OPTION,
    DEADLINE_OPTION,
    KEY_ID_OPTION,
    {0},
};

static const Option revoke_options[] = {
    {"revoke", "SCRIPT", "A shell command that revokes $REFIT_OLD_KEY_ID at its provider"},
    OLD_KEY_ID_OPTION,
    DEADLINE_OPTION,
    {0},
};

const Command secret_commands[] = {
    {
        .name = "secret set",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Store a key from standard input, and say where it may go",
        .example = "refit secret set model --env ANTHROPIC_API_KEY --host api.example.com < key.txt",
        .options = set_options,
        .run = run_set,
    },
    {
        .name = "secret list",
        .summary = "List the secrets",
        .example = "refit secret list",
        .run = run_list,
    },
    {
        .name = "secret status",
        .operands = "[NAME]",
        .operands_max = 1,
        .summary = "Show which nodes have a secret's current version, and any alarms",
        .example = "refit secret status model",
        .run = run_status,
    },
    {
        .name = "secret rotate",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Replace a key on every node, from standard input or --mint",
        .example = "refit secret rotate model --mint ./mint-key --revoke ./revoke-key",
        .options = rotate_options,
        .run = run_rotate,
    },
    {
        .name = "secret revoke",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Take a key from every node, cutting requests in flight",
        .example = "refit secret revoke model",
        .options = revoke_options,
        .run = run_revoke,
    },
    {
        .name = "secret confirm",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Record that you have revoked a secret's earlier keys at their provider",
        .example = "refit secret confirm model",
        .run = run_confirm,
    },
    {
        .name = "secret rm",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Remove a secret that no sandbox has",
        .example = "refit secret rm model",
        .run = run_remove,
    },
    {0},
};
