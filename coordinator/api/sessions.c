#include "coordinator/api/sessions.h"

#include "lib/base/text.h"

#define COOKIE_NAME "__Host-refit"
#define SESSION_SEC (7 * 24 * 3600)

static char *make_cookie(const Api *api, const Token *token, uint64_t end) {
    _cleanup_free_ char *claim = xasprintf("refit session v1 %s %" PRIu64, token->hash, end);
    uint8_t mac[crypto_auth_BYTES];
    char hex[2 * sizeof(mac) + 1];

    crypto_auth(mac, (const uint8_t *)claim, strlen(claim), api->keys->session_key);
    return xasprintf("%s.%" PRIu64 ".%s", token->id, end, sodium_bin2hex(hex, sizeof(hex), mac, sizeof(mac)));
}

const Token *session_find_token(const Request *request) {
    const char *cookie = http_cookie(request->http, COOKIE_NAME) ?: "";
    _cleanup_free_ char *copy = xstrdup(cookie);
    char *rest = copy;
    const char *id = strsep(&rest, "."), *end_text = strsep(&rest, ".");
    uint64_t end;

    if (!rest || parse_uint(end_text, &end) < 0 || end < now_realtime() / USEC_PER_SEC)
        return NULL;

    MAP_FOREACH(const Token, token, &request->api->fleet->tokens)
        if (streq(token->id, id)) {
            _cleanup_free_ char *expected = make_cookie(request->api, token, end);

            return strlen(cookie) == strlen(expected) && sodium_memcmp(cookie, expected, strlen(cookie)) == 0 ? token
                                                                                                              : NULL;
        }
    return NULL;
}

static int show_session(Request *request) {
    return request_reply(request, 200, JSON_OBJECT({"name", json_text(request->caller.name)}));
}

static int reply_with_cookie(Request *request, const char *cookie, int seconds) {
    _cleanup_free_ char *header =
        xasprintf(COOKIE_NAME "=%s; Max-Age=%d; Path=/; Secure; HttpOnly; SameSite=Strict", cookie, seconds);

    http_add_header(request->http, "Set-Cookie", header);
    return show_session(request);
}

static int sign_in(Request *request) {
    const Token *token = map_get(&request->api->fleet->tokens, request->caller.token_hash.hex);
    _cleanup_free_ char *cookie =
        make_cookie(request->api, token, now_realtime() / USEC_PER_SEC + (uint64_t)SESSION_SEC);

    return reply_with_cookie(request, cookie, SESSION_SEC);
}

static int sign_out(Request *request) {
    return reply_with_cookie(request, "", 0);
}

const Route session_routes[] = {
    {"GET", "/v1/session", FOR_VIEWERS, show_session},
    {"POST", "/v1/session", FOR_VIEWERS, sign_in},
    {"DELETE", "/v1/session", FOR_VIEWERS, sign_out, .audit = AUDIT_OWN},
    {0},
};
