#include "edge/e2b/control-call.h"

#include "lib/base/text.h"
#include "lib/client/api-request.h"

#define PATIENCE_USEC (10 * USEC_PER_MINUTE)
#define PAGE_MAX 100

int control_send(ControlCall *call, const char *method, const char *path, json_t *body, json_t **ret) {
    static _Thread_local HttpSession session;
    _cleanup_free_ char *text = body ? json_format(body, false) : NULL;
    const HttpCall request = {
        .method = method,
        .url = path,
        .json_body = text,
        .timeout_usec = PATIENCE_USEC,
        .is_patient = endswith(path, "/image"),
        .is_hasty = true,
        .status = &call->status,
        .session = &session,
    };
    int r;

    json_decref(body);
    call->status = 0;
    r = api_call(&call->api, request, ret, &call->error);
    if (call->status < 400)
        call->status = 0;
    return r;
}

int control_change(ControlCall *call, const char *method, const char *suffix, json_t *body) {
    _cleanup_free_ char *path =
        route("/v1/sandboxes/", call->sandbox ? json_text_at(call->sandbox, "id") : call->name, suffix);
    json_t *sandbox;
    int r;

    r = control_send(call, method, path, body, &sandbox);
    if (r < 0)
        return r;

    json_decref(TAKE_VALUE(call->sandbox, sandbox));
    return 0;
}

int control_fetch(ControlCall *call) {
    int r = control_change(call, "GET", NULL, NULL);

    if (r >= 0 && streq(json_text_at(call->sandbox, "state"), "removing"))
        return error_set(&call->error, -ENOENT, "sandbox %s was removed", json_text_at(call->sandbox, "id"));
    return r;
}

int control_answer(ControlCall *call, long status, json_t *answer) {
    call->status = status;
    call->answer = answer;
    return 0;
}

int control_wait(ControlCall *call, const char *what) {
    call->status = 0;
    if (now_monotonic() > call->started_usec + PATIENCE_USEC)
        return error_set(&call->error, -ETIMEDOUT, "after %s, it is still %s", FORMAT_DURATION(PATIENCE_USEC), what);
    return STEP_AGAIN;
}

int control_read_limit(ControlCall *call, uint64_t *ret) {
    uint64_t limit = PAGE_MAX;

    if (json_at(call->query, "limit") && (parse_uint(json_text_at(call->query, "limit"), &limit) < 0 || limit < 1))
        return error_set(&call->error, -EINVAL, "\"limit\" must be a number from 1 on");

    *ret = MIN(limit, PAGE_MAX);
    return 0;
}
