#include "coordinator/oidc/id-token.h"

#include <jose/jose.h>

#include "lib/base/base64.h"
#include "lib/base/text.h"

#define CLOCK_SKEW_SEC 120

/* With a shared key, anyone who can read the provider's keys could sign. */
static const char *const algorithms[] = {"RS256", "RS384", "RS512", "PS256", "PS384",
                                         "PS512", "ES256", "ES384", "ES512", NULL};

/* NULL unless it is an object. */
static json_t *decode_part(const char *text) {
    _cleanup_buffer_ Buffer bytes = {0};
    _cleanup_json_ json_t *part = NULL;

    if (base64url_decode(text, &bytes) < 0 || json_parse("", bytes.data, bytes.size, &part, NULL) < 0)
        return NULL;
    return json_is_object(part) ? TAKE_PTR(part) : NULL;
}

static void ignore_complaint(void *userdata, const char *file, int line, uint64_t code, const char *format,
                             va_list arguments) {
}

static bool is_signed_by_any(const json_t *signed_parts, const json_t *keys) {
    jose_cfg_auto_t *config = must(jose_cfg());

    jose_cfg_set_err_func(config, ignore_complaint, NULL);
    JSON_FOREACH(key, json_at(keys, "keys"))
        if (json_is_string(json_at(key, "kty")) && jose_jws_ver(config, signed_parts, NULL, key, false))
            return true;
    return false;
}

static int check_signature(const char *token, const json_t *keys, json_t **ret_claims, Error *error) {
    _cleanup_json_ json_t *header = NULL, *claims = NULL, *signed_parts = NULL;
    _cleanup_free_ char *copy = xstrdup(token);
    char *signature = copy;
    const char *protected = strsep(&signature, "."), *payload = strsep(&signature, ".");

    if (signature && strlen(token) <= ID_TOKEN_SIZE_MAX) {
        header = decode_part(protected);
        claims = decode_part(payload);
    }
    if (!header || !claims || json_at(header, "crit"))
        return error_set(error, -EACCES, "its ID token is not a plain signed JWT");
    if (name_lookup(algorithms, json_text_at(header, "alg")) < 0)
        return error_set(error, -EACCES, "its ID token is signed with \"%.16s\", and Refit takes only RSA and ECDSA",
                         json_text_at(header, "alg"));

    signed_parts = JSON_OBJECT({"protected", json_text(protected)}, {"payload", json_text(payload)},
                               {"signature", json_text(signature)});
    if (!is_signed_by_any(signed_parts, keys))
        return error_set(error, -EACCES, "its ID token is not signed by any of its keys");

    *ret_claims = TAKE_PTR(claims);
    return 0;
}

static bool is_for(const json_t *claims, const char *client_id) {
    const json_t *audience = json_at(claims, "aud");
    bool is_named = streq(json_text_at(claims, "aud"), client_id);

    JSON_FOREACH(name, audience)
        is_named |= streq(text_or(json_string_value(name), ""), client_id);

    if (json_at(claims, "azp") || json_array_size(audience) > 1)
        return is_named && streq(json_text_at(claims, "azp"), client_id);
    return is_named;
}

static int check_claims(const json_t *claims, const IdTokenRules *rules, Error *error) {
    double now = (double)rules->now / (double)USEC_PER_SEC;

    if (!streq(json_text_at(claims, "iss"), rules->issuer))
        return error_set(error, -EACCES, "its ID token is from another issuer");
    if (!is_for(claims, rules->client_id))
        return error_set(error, -EACCES, "its ID token is for another client");
    if (!streq(json_text_at(claims, "nonce"), rules->nonce))
        return error_set(error, -EACCES, "its ID token is for another sign-in");
    if (json_number_value(json_at(claims, "exp")) < now - CLOCK_SKEW_SEC ||
        json_number_value(json_at(claims, "nbf")) > now + CLOCK_SKEW_SEC)
        return error_set(error, -EACCES, "its ID token is not valid now; check its clock, and the coordinator's");
    if (isempty(json_text_at(claims, "sub")))
        return error_set(error, -EACCES, "its ID token names nobody");
    return 0;
}

int id_token_verify(const char *token, const IdTokenRules *rules, json_t **ret, Error *error) {
    _cleanup_json_ json_t *claims = NULL;
    int r;

    r = check_signature(token, rules->keys, &claims, error);
    if (r < 0)
        return r;

    r = check_claims(claims, rules, error);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(claims);
    return 0;
}
