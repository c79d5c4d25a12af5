#include "coordinator/api/sessions.h"

#include "coordinator/access/sessions.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"

static int show_session(Request *request) {
    return request_reply(request, 200, JSON_OBJECT({"name", json_text(request->caller.name)}));
}

static int reply_with_cookie(Request *request, const char *cookie, int seconds) {
    _cleanup_free_ char *header =
        xasprintf(SESSION_COOKIE "=%s; Max-Age=%d; Path=/; Secure; HttpOnly; SameSite=Strict", cookie, seconds);

    http_add_header(request->http, "Set-Cookie", header);
    return show_session(request);
}

static int sign_in(Request *request) {
    _cleanup_free_ char *cookie = NULL;
    int r;

    r = session_open(request->api->fleet, &request->caller, request->api->keys, &cookie, &request->error);
    if (r < 0)
        return r;

    return reply_with_cookie(request, cookie, SESSION_SEC);
}

static int sign_out(Request *request) {
    return reply_with_cookie(request, "", 0);
}

const Route session_routes[] = {
    {"GET", "/v1/session", MAY_READ_FLEET, show_session},
    {"POST", "/v1/session", MAY_READ_FLEET, sign_in},
    {"DELETE", "/v1/session", MAY_READ_FLEET, sign_out},
    {0},
};
