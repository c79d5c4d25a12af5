#include "coordinator/oidc/settings.h"

#include "lib/base/file.h"
#include "lib/base/http-client.h"
#include "lib/base/schema.h"
#include "lib/base/text.h"

typedef struct Given {
    OidcSettings settings;
    const char *url, *client_secret_file, *ca_file;
    Vector scopes;
} Given;

static const Field fields[] = {
    {"issuer", FIELD_TEXT, offsetof(Given, settings.issuer), .required = true},
    {"client_id", FIELD_TEXT, offsetof(Given, settings.client_id), .required = true},
    {"client_secret_file", FIELD_TEXT, offsetof(Given, client_secret_file)},
    {"dashboard_url", FIELD_TEXT, offsetof(Given, url), .required = true},
    {"roles", FIELD_MAPPING, offsetof(Given, settings.roles), .required = true, .max = 32},
    {"groups_claim", FIELD_TEXT, offsetof(Given, settings.groups_claim)},
    {"scopes", FIELD_LIST, offsetof(Given, scopes), .max = 256},
    {"ca_file", FIELD_TEXT, offsetof(Given, ca_file)},
    {"session_lifetime", FIELD_DURATION, offsetof(Given, settings.session_usec), .min = USEC_PER_SEC,
     .max = 7 * USEC_PER_DAY},
    {0},
};

static void given_done(Given *given) {
    vector_done(&given->scopes);
    free(given->settings.ca_path);
    free(given->settings.client_secret);
}

static int find_role(const json_t *name) {
    int role = name_lookup(role_names, text_or(json_string_value(name), ""));

    return role == ROLE_VIEWER || role == ROLE_OPERATOR || role == ROLE_ADMIN ? role : -1;
}

static int check(const Document *part, const Given *given, Error *error) {
    const OidcSettings *settings = &given->settings;
    const char *group;
    json_t *role;

    if (!startswith(settings->issuer, "https://") || strpbrk(settings->issuer, "?# ") ||
        url_has_credentials(settings->issuer))
        return document_error(part, "issuer", error, "must be an https URL, such as https://login.example.com");
    if (url_parse_origin(given->url, NULL, error) < 0)
        return document_error(part, "dashboard_url", error, "%s", error->message);
    if (json_object_size(settings->roles) == 0)
        return document_error(part, "roles", error, "must give some group a role, as in \"security: viewer\"");

    json_object_foreach(settings->roles, group, role)
        if (find_role(role) < 0)
            return document_error(part, "roles", error, "must give the group %.80s viewer, operator or admin", group);
    return 0;
}

static int read_files(const Document *document, const Document *part, Given *given, Error *error) {
    _cleanup_free_ char *beside = path_absolute(document->name), *path = NULL;
    _cleanup_(text_wipep) char *secret = NULL;
    OidcSettings *settings = &given->settings;

    settings->ca_path = given->ca_file ? path_beside(beside, given->ca_file) : NULL;
    if (settings->ca_path && !path_exists(settings->ca_path))
        return document_error(part, "ca_file", error, "names %s, which does not exist", settings->ca_path);
    if (!given->client_secret_file)
        return 0;

    path = path_beside(beside, given->client_secret_file);
    if (file_read_text(path, 4 * KIB, &secret, error) < 0)
        return document_error(part, "client_secret_file", error, "cannot be used: %s", error->message);

    settings->client_secret = xstrdup(text_strip(secret));
    return isempty(settings->client_secret) ? document_error(part, "client_secret_file", error, "is empty") : 0;
}

static Digest make_realm(const OidcSettings *settings) {
    _cleanup_free_ char *roles = must(json_dumps(settings->roles, JSON_SORT_KEYS));
    Hasher hasher = hasher_start();

    hasher_add_text(&hasher, settings->issuer);
    hasher_add_text(&hasher, settings->client_id);
    hasher_add_text(&hasher, settings->groups_claim);
    hasher_add_text(&hasher, roles);
    return hasher_finish(&hasher);
}

static char *join_scopes(const Vector *scopes) {
    _cleanup_vector_ Vector all = {0};

    if (scopes->count == 0)
        return xstrdup("openid profile email");

    vector_push(&all, "openid");
    VECTOR_FOREACH(const char, scope, scopes)
        if (!strings_contain(&all, scope))
            vector_push(&all, scope);
    return strings_join(&all, " ");
}

int oidc_settings_read(const Document *document, json_t *value, OidcSettings *ret, Error *error) {
    _cleanup_(given_done) Given given = {.settings = {.groups_claim = "groups", .session_usec = 12 * USEC_PER_HOUR}};
    _cleanup_free_ char *title = xasprintf("%s: oidc", text_or(document->name, ""));
    _cleanup_json_ json_t *no_lines = json_object();
    const Document part = {.name = title, .root = value, .lines = no_lines};
    int r;

    if (!value)
        return 0;

    r = schema_read(&part, fields, &given, error);
    if (r < 0)
        return r;

    r = check(&part, &given, error);
    if (r < 0)
        return r;

    r = read_files(document, &part, &given, error);
    if (r < 0)
        return r;

    *ret = TAKE_VALUE(given.settings, (OidcSettings){0});
    ret->redirect_url =
        xasprintf("%.*s" OIDC_CALLBACK_PATH, (int)(strlen(given.url) - endswith(given.url, "/")), given.url);
    ret->scope = join_scopes(&given.scopes);
    ret->realm = make_realm(ret);
    return 0;
}

int oidc_choose_role(const OidcSettings *settings, const json_t *groups) {
    int role = -1;

    if (json_is_string(groups))
        return find_role(json_object_getn(settings->roles, json_string_value(groups), json_string_length(groups)));

    JSON_FOREACH(group, groups)
        if (json_is_string(group))
            role = MAX(role, oidc_choose_role(settings, group));
    return role;
}
