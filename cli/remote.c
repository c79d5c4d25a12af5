#include "cli/remote.h"

#include "cli/amounts.h"
#include "lib/base/file.h"
#include "lib/base/schema.h"
#include "lib/base/text.h"

#define DEFAULT_URL "https://127.0.0.1:7440"

typedef struct Settings {
    Vector urls;
    const char *token;
} Settings;

static const Field settings_fields[] = {
    {"url", FIELD_LIST, offsetof(Settings, urls)},
    {"token", FIELD_TEXT, offsetof(Settings, token)},
    {0},
};

static void settings_done(Settings *settings) {
    vector_done(&settings->urls);
}

static const char *getenv_unless_empty(const char *name) {
    const char *value = getenv(name);

    return isempty(value) ? NULL : value;
}

static char *settings_path(void) {
    if (getenv_unless_empty("REFIT_CONFIG"))
        return xstrdup(getenv_unless_empty("REFIT_CONFIG"));
    if (getenv_unless_empty("XDG_CONFIG_HOME"))
        return path_join(getenv_unless_empty("XDG_CONFIG_HOME"), "refit/config.yaml");
    return path_join(text_or(getenv_unless_empty("HOME"), "/"), ".config/refit/config.yaml");
}

int remote_connect(Invocation *invocation) {
    _cleanup_free_ char *path = settings_path(), *urls = NULL;
    _cleanup_(document_done) Document document = {0};
    _cleanup_(settings_done) Settings settings = {0};
    Error *error = invocation->error;

    if (invocation->api.url)
        return 0;

    if ((getenv_unless_empty("REFIT_CONFIG") || path_exists(path)) &&
        (document_read(path, &document, error) < 0 || schema_read(&document, settings_fields, &settings, error) < 0))
        return -EINVAL;

    urls = settings.urls.count > 0 ? strings_join(&settings.urls, ",") : xstrdup(DEFAULT_URL);
    settings.token = text_or(getenv_unless_empty("REFIT_TOKEN"), settings.token);

    free(TAKE_PTR(invocation->url));
    if (api_parse_addresses(text_or(getenv_unless_empty("REFIT_URL"), urls), &invocation->url, error) < 0)
        return error_prefix(error, -EINVAL, "%s", getenv_unless_empty("REFIT_URL") ? "REFIT_URL" : path);
    if (!settings.token)
        return error_set(error, -EINVAL, "no API token: set REFIT_TOKEN, or \"token\" in %s", path);

    if (api_client_init(&invocation->api, invocation->url, settings.token) < 0)
        return error_set(error, -EINVAL, "%s does not hold a whole Refit token",
                         getenv_unless_empty("REFIT_TOKEN") ? "REFIT_TOKEN" : path);
    return 0;
}

int remote_call(Invocation *invocation, const char *method, const char *path, const json_t *body, json_t **ret) {
    int r;

    r = remote_connect(invocation);
    if (r < 0)
        return r;

    return api_request(&invocation->api, method, path, body, ret, invocation->error);
}

int remote_refresh(Invocation *invocation, const char *path, json_t **value) {
    json_t *newer;
    int r;

    r = remote_call(invocation, "GET", path, NULL, &newer);
    if (r < 0)
        return r;

    json_decref(*value);
    *value = newer;
    return 0;
}

int remote_upload(Invocation *invocation, const char *method, const char *path, const char *file, json_t **ret) {
    int r;

    r = remote_connect(invocation);
    if (r < 0)
        return r;

    return api_call(&invocation->api, (HttpCall){.method = method, .url = path, .upload_path = file}, ret,
                    invocation->error);
}

int remote_list(Invocation *invocation, const char *path, const char *key, const Column *columns) {
    _cleanup_json_ json_t *reply = NULL;
    int r;

    r = remote_call(invocation, "GET", path, NULL, &reply);
    if (r < 0)
        return r;

    if (invocation->json)
        print_json(reply);
    else if (json_array_size(json_at(reply, key)) == 0)
        printf("No %s.\n", key);
    else
        print_table(json_at(reply, key), columns);
    return 0;
}

int remote_show(Invocation *invocation, const char *path, const Column *columns) {
    _cleanup_json_ json_t *record = NULL;
    int r;

    r = remote_call(invocation, "GET", path, NULL, &record);
    if (r < 0)
        return r;

    if (invocation->json)
        print_json(record);
    else
        print_record(record, columns);
    return 0;
}

int remote_delete(Invocation *invocation, const char *prefix, const char *done) {
    _cleanup_free_ char *path = route(prefix, operand(invocation, 0), NULL);
    _cleanup_json_ json_t *reply = NULL;
    int r;

    r = remote_call(invocation, "DELETE", path, NULL, &reply);
    if (r < 0)
        return r;

    return print_outcome(invocation->json, reply, "%s %s.", done, json_text_at(reply, "name"));
}

static json_t *convert_pairs(const Vector *values) {
    _cleanup_json_ json_t *pairs = json_object();

    VECTOR_FOREACH(const char, value, values) {
        const char *equals = strchr(value, '=');

        if (!equals || json_object_setn_new(pairs, value, (size_t)(equals - value), json_string(equals + 1)) < 0)
            return NULL;
    }
    return TAKE_PTR(pairs);
}

static json_t *convert_list(const Vector *values) {
    _cleanup_json_ json_t *list = json_array();

    VECTOR_FOREACH(const char, value, values)
        if (json_array_append_new(list, json_string(value)) < 0)
            return NULL;
    return TAKE_PTR(list);
}

/* NULL if the text is not of the kind asked for. */
static json_t *convert(const Invocation *invocation, const BodyKey *key) {
    _cleanup_vector_ Vector all = arguments_values(&invocation->arguments, key->option);
    const char *text = option(invocation, key->option);
    uint64_t number;

    switch (key->conversion) {
    case AS_FLAG:
    case AS_NEGATION:
        return json_boolean(key->conversion == AS_FLAG);
    case AS_COUNT:
        return parse_uint(text, &number) < 0 ? NULL : json_count(number);
    case AS_MIB:
        return parse_size(text, &number) < 0 ? NULL : json_count((number + MIB - 1) / MIB);
    case AS_SECONDS:
        return parse_duration(text, &number) < 0 ? NULL : json_seconds(number);
    case AS_SHELL_COMMAND:
        return json_pack("[sss]", "/bin/sh", "-c", text);
    case AS_LIST:
        return convert_list(&all);
    case AS_PAIRS:
        return convert_pairs(&all);
    case AS_BUDGET:
        return amounts_read_budget(text);
    case AS_PRICES:
        return amounts_read_prices(&all);
    default:
        return json_string(text);
    }
}

int remote_fill_body(const Invocation *invocation, const BodyKey *keys, json_t *body) {
    static const char *const expected[] = {
        [AS_TEXT] = "text in UTF-8",
        [AS_COUNT] = "a whole number",
        [AS_MIB] = "a size with its unit, such as 512M or 2G",
        [AS_SECONDS] = "a time with its unit, such as 30s or 2h",
        [AS_PAIRS] = "KEY=VALUE",
        [AS_BUDGET] = BUDGET_FORM,
        [AS_PRICES] = PRICE_FORM,
    };

    for (; keys->option; keys++)
        if (flag(invocation, keys->option) && json_object_set_new(body, keys->key, convert(invocation, keys)) < 0)
            return error_set(invocation->error, -EINVAL, "--%s must be %s", keys->option,
                             text_or(expected[keys->conversion], expected[AS_TEXT]));
    return 0;
}

int remote_post(Invocation *invocation, const char *path, const char *key, const char *value, const BodyKey *keys,
                json_t **ret) {
    _cleanup_json_ json_t *body = json_object();
    int r;

    if (value && json_object_set_new(body, key, json_string(value)) < 0)
        return error_set(invocation->error, -EINVAL, "the %s must be text in UTF-8", key);

    r = remote_fill_body(invocation, keys, body);
    if (r < 0)
        return r;

    return remote_call(invocation, "POST", path, body, ret);
}

int remote_issue_token(Invocation *invocation, const char *path, const char *name, const BodyKey *keys) {
    _cleanup_json_ json_t *reply = NULL;
    int r;

    r = remote_post(invocation, path, "name", name, keys, &reply);
    if (r < 0)
        return r;

    return print_outcome(invocation->json, reply, "%s", json_text_at(reply, "token"));
}

int remote_read_deadline(const Invocation *invocation, usec_t *ret) {
    if (parse_duration(text_or(option(invocation, "deadline"), DEFAULT_DEADLINE), ret) < 0)
        return error_set(invocation->error, -EINVAL, "--deadline must be a time with its unit, such as 30s or 2h");
    return 0;
}

int remote_kernel_route(Invocation *invocation, const char *reference, const char *suffix, char **ret) {
    _cleanup_json_ json_t *reply = NULL;
    int r;

    if (!reference) {
        r = remote_call(invocation, "GET", "/v1/channels", NULL, &reply);
        if (r < 0)
            return r;
    }

    JSON_FOREACH(channel, json_at(reply, "channels"))
        if (streq(json_text_at(channel, "name"), "stable") && json_is_object(json_at(channel, "kernel")))
            reference = json_text_at(channel, "kernel.digest");
    if (!reference)
        return error_set(invocation->error, -ENOENT, "channel stable has no kernel yet; see `refit kernel publish`");

    *ret = route("/v1/kernels/", reference, suffix);
    return 0;
}

char *sandbox_route(const json_t *sandbox, const char *suffix) {
    return route("/v1/sandboxes/", json_text_at(sandbox, json_at(sandbox, "id") ? "id" : "name"), suffix);
}
