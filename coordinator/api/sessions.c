#include "coordinator/api/sessions.h"

#include "coordinator/api/cookies.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "lib/base/text.h"

int request_take_session(Request *request) {
    const Api *api = request->api;
    const char *method = http_method(request->http);
    bool signs_out = streq(method, "DELETE") && streq(http_path(request->http), "/v1/session");
    const Session session = cookie_read_session(request->http);
    int r;

    if (!session.proof || !session.latch || !(streq(method, "GET") || signs_out))
        return 0;

    r = session_authenticate(api->fleet, api->keys, &session, api->sign_in.settings->realm.hex, &request->caller,
                             &request->error);
    return r < 0 ? r : 1;
}

static int show_session(Request *request) {
    const Caller *caller = &request->caller;

    return request_reply(request, 200,
                         JSON_OBJECT({"name", json_text(caller->name)}, {"role", json_text(role_names[caller->role])},
                                     {"ends", json_time(caller->session_ends_usec)}));
}

static int sign_in(Request *request) {
    _cleanup_(session_done) Session session = {0};
    int r;

    r = session_open(request->api->fleet, &request->caller, request->api->keys, &session, &request->error);
    if (r < 0)
        return r;

    cookie_set_session(request->http, &session);
    return show_session(request);
}

static int sign_out(Request *request) {
    cookie_set_session(request->http, &(Session){0});
    return show_session(request);
}

const Route session_routes[] = {
    {"GET", "/v1/session", MAY_READ_FLEET, show_session},
    {"POST", "/v1/session", MAY_READ_FLEET, sign_in},
    {"DELETE", "/v1/session", MAY_READ_FLEET, sign_out},
    {0},
};
