#include "coordinator/access/sessions.h"

#include "lib/base/text.h"

static char *make_cookie(const Keys *keys, const Token *token, uint64_t end) {
    _cleanup_free_ char *claim = xasprintf("refit session v1 %s %" PRIu64, token->hash, end);
    uint8_t mac[crypto_auth_BYTES];
    char hex[2 * sizeof(mac) + 1];

    crypto_auth(mac, (const uint8_t *)claim, strlen(claim), keys->session_key);
    return xasprintf("%s.%" PRIu64 ".%s", token->id, end, sodium_bin2hex(hex, sizeof(hex), mac, sizeof(mac)));
}

int session_open(Fleet *fleet, const Caller *caller, const Keys *keys, char **ret, Error *error) {
    uint64_t end = fleet_now(fleet).realtime / USEC_PER_SEC + (uint64_t)SESSION_SEC;
    int r;

    r = caller_check(caller, MAY_READ_FLEET, error);
    if (r < 0)
        return r;

    *ret = make_cookie(keys, map_get(&fleet->tokens, caller->token_hash.hex), end);
    caller_audit(fleet, caller, caller->name);
    return 0;
}

static const Token *find_token_by_id(const Fleet *fleet, const char *id) {
    MAP_FOREACH(const Token, token, &fleet->tokens)
        if (streq(token->id, id))
            return token;
    return NULL;
}

bool session_authenticate(const Fleet *fleet, const Keys *keys, const char *cookie, Caller *caller) {
    _cleanup_free_ char *copy = xstrdup(cookie), *expected = NULL;
    usec_t now = fleet_now(fleet).realtime;
    char *rest = copy;
    const char *id = strsep(&rest, ".");
    const char *end_text = strsep(&rest, ".");
    const Token *token;
    uint64_t end;

    if (!rest || parse_uint(end_text, &end) < 0 || end < now / USEC_PER_SEC)
        return false;

    token = find_token_by_id(fleet, id);
    if (!token || token_has_expired(token, now))
        return false;

    expected = make_cookie(keys, token, end);
    if (strlen(cookie) != strlen(expected) || sodium_memcmp(cookie, expected, strlen(cookie)) != 0)
        return false;

    caller->role = ROLE_VIEWER;
    STRING_COPY(caller->name, token->name);
    STRING_COPY(caller->token_hash.hex, token->hash);
    return true;
}
