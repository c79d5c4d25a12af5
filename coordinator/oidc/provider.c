#include "coordinator/oidc/provider.h"

#include <sodium.h>

#include "coordinator/oidc/id-token.h"
#include "lib/base/base64.h"
#include "lib/base/http-client.h"
#include "lib/base/text.h"

#define TIMEOUT_USEC (6 * USEC_PER_SEC)
#define REPLY_SIZE_MAX MIB
#define PERSON_NAME_MAX 255

static int fetch(const OidcSettings *settings, HttpCall call, json_t **ret, Error *error) {
    _cleanup_(http_reply_done) HttpReply reply = {0};
    _cleanup_json_ json_t *body = NULL;
    int r;

    call.ca_path = settings->ca_path;
    call.timeout_usec = TIMEOUT_USEC;
    call.size_max = REPLY_SIZE_MAX;
    r = http_call(&call, &reply, error);
    if (r < 0)
        return r;

    r = json_parse(call.url, reply.body.data, reply.body.size, &body, error);
    if (reply.status != 200)
        return error_set(error, -ENOTCONN, "%s answered with status %ld %.60s %.200s", call.url, reply.status,
                         json_text_at(body, "error"), json_text_at(body, "error_description"));
    if (r < 0)
        return r;

    *ret = TAKE_PTR(body);
    return 0;
}

static bool is_plain_https(const char *url) {
    for (const char *c = url; *c; c++)
        if (*c <= ' ' || *c > '~')
            return false;
    return startswith(url, "https://");
}

int provider_discover(const OidcSettings *settings, json_t **ret, Error *error) {
    static const char *const endpoints[] = {"authorization_endpoint", "token_endpoint", "jwks_uri"};
    const char *issuer = settings->issuer;
    _cleanup_free_ char *url =
        xasprintf("%s%s.well-known/openid-configuration", issuer, endswith(issuer, "/") ? "" : "/");
    _cleanup_json_ json_t *metadata = NULL;
    int r;

    r = fetch(settings, (HttpCall){.url = url}, &metadata, error);
    if (r < 0)
        return r;

    if (!streq(json_text_at(metadata, "issuer"), issuer))
        return error_set(error, -EBADMSG,
                         "it calls itself %.200s, and the coordinator's \"issuer\" must be exactly that",
                         json_text_at(metadata, "issuer"));

    ARRAY_FOREACH(endpoint, endpoints, ELEMENTSOF(endpoints))
        if (!is_plain_https(json_text_at(metadata, *endpoint)))
            return error_set(error, -EBADMSG, "its %s is not an https URL", *endpoint);

    *ret = TAKE_PTR(metadata);
    return 0;
}

/* `pairs` has names and values in turn, and ends with NULL. A name whose value is "" is left out. */
static char *format_form(const char *const *pairs) {
    _cleanup_strings_ Vector parts = {0};

    for (; *pairs; pairs += 2) {
        _cleanup_(text_wipep) char *value = url_escape(pairs[1]);

        if (!isempty(value))
            vector_push(&parts, xasprintf("%s=%s", pairs[0], value));
    }
    return strings_join(&parts, "&");
}

#define FORM(...) format_form((const char *const[]){__VA_ARGS__, NULL})

char *provider_login_url(const OidcSettings *settings, const json_t *metadata, const OidcSecrets *secrets) {
    const char *endpoint = json_text_at(metadata, "authorization_endpoint");
    _cleanup_free_ char *challenge = NULL, *query = NULL;
    uint8_t hash[crypto_hash_sha256_BYTES];

    crypto_hash_sha256(hash, (const uint8_t *)secrets->verifier, strlen(secrets->verifier));
    challenge = base64url_encode(hash, sizeof(hash));
    query = FORM("response_type", "code", "client_id", settings->client_id, "redirect_uri", settings->redirect_url,
                 "scope", settings->scope, "state", secrets->state, "nonce", secrets->nonce, "code_challenge",
                 challenge, "code_challenge_method", "S256");
    return xasprintf("%s%c%s", endpoint, strchr(endpoint, '?') ? '&' : '?', query);
}

static char *format_basic_header(const OidcSettings *settings) {
    _cleanup_(text_wipep) char *id = url_escape(settings->client_id), *secret = url_escape(settings->client_secret);
    _cleanup_(text_wipep) char *pair = xasprintf("%s:%s", id, secret), *encoded = base64_encode(pair, strlen(pair));

    return xasprintf("Authorization: Basic %s", encoded);
}

/* A provider that does not say takes the header. */
static bool takes_basic_header(const json_t *metadata) {
    const json_t *methods = json_at(metadata, "token_endpoint_auth_methods_supported");

    JSON_FOREACH(method, methods)
        if (streq(text_or(json_string_value(method), ""), "client_secret_basic"))
            return true;
    return !methods;
}

static int fetch_tokens(const OidcSettings *settings, const json_t *metadata, const char *code, const char *verifier,
                        json_t **ret, Error *error) {
    bool uses_header = settings->client_secret && takes_basic_header(metadata);
    _cleanup_strings_ Vector headers = {0};
    _cleanup_(text_wipep) char *form =
        FORM("grant_type", "authorization_code", "code", code, "redirect_uri", settings->redirect_url, "code_verifier",
             verifier, "client_id", uses_header ? "" : settings->client_id, "client_secret",
             uses_header ? "" : text_or(settings->client_secret, ""));

    if (uses_header)
        vector_push(&headers, format_basic_header(settings));
    return fetch(settings,
                 (HttpCall){.url = json_text_at(metadata, "token_endpoint"), .headers = &headers, .form_body = form},
                 ret, error);
}

/* Many providers leave groups and names out of the ID token, and give them only here. */
static int add_user_info(const OidcSettings *settings, const json_t *metadata, const char *access_token, json_t *claims,
                         Error *error) {
    const char *url = json_text_at(metadata, "userinfo_endpoint");
    _cleanup_json_ json_t *info = NULL;
    int r;

    if (json_object_get(claims, settings->groups_claim) || !is_plain_https(url) || isempty(access_token) ||
        strpbrk(access_token, "\r\n"))
        return 0;

    r = fetch(settings, (HttpCall){.url = url, .bearer = access_token}, &info, error);
    if (r < 0)
        return r;

    if (!streq(json_text_at(info, "sub"), json_text_at(claims, "sub")))
        return error_set(error, -EACCES, "its user info is about somebody else");

    json_object_update_missing(claims, info);
    return 0;
}

static int read_person(const OidcSettings *settings, const json_t *claims, Person *ret, Error *error) {
    static const char *const name_claims[] = {"email", "preferred_username", "name", "sub"};
    const json_t *groups = json_object_get(claims, settings->groups_claim);
    int role = oidc_choose_role(settings, groups);
    const char *name = "";

    ARRAY_FOREACH(claim, name_claims, ELEMENTSOF(name_claims))
        name = isempty(name) ? json_text_at(claims, *claim) : name;

    if (!groups)
        return error_set(
            error, -EPERM,
            "the identity provider gave no claim \"%s\" for %.80s; the coordinator may need another of its scopes",
            settings->groups_claim, name);
    if (role < 0)
        return error_set(error, -EPERM, "%.80s is in no group that may see this fleet", name);

    *ret = (Person){
        .subject = text_disarm(xstrndup(json_text_at(claims, "sub"), PERSON_NAME_MAX)),
        .name = text_disarm(xstrndup(name, PERSON_NAME_MAX)),
        .role = (Role)role,
    };
    return 0;
}

int provider_redeem(const OidcSettings *settings, const json_t *metadata, const char *code, const OidcSecrets *secrets,
                    Person *ret, Error *error) {
    _cleanup_json_ json_t *tokens = NULL, *keys = NULL, *claims = NULL;
    IdTokenRules rules = {.issuer = settings->issuer, .client_id = settings->client_id, .nonce = secrets->nonce};
    int r;

    r = fetch_tokens(settings, metadata, code, secrets->verifier, &tokens, error);
    if (r < 0)
        return r;

    r = fetch(settings, (HttpCall){.url = json_text_at(metadata, "jwks_uri")}, &keys, error);
    if (r < 0)
        return r;

    rules.keys = keys;
    rules.now = now_realtime();
    r = id_token_verify(json_text_at(tokens, "id_token"), &rules, &claims, error);
    if (r < 0)
        return r;

    r = add_user_info(settings, metadata, json_text_at(tokens, "access_token"), claims, error);
    if (r < 0)
        return r;

    return read_person(settings, claims, ret, error);
}
