#include "lib/base/http-failure.h"

#include "lib/base/json.h"

static const struct {
    int code;
    unsigned status;
    const char *name;
    const char *retry_seconds; /* NULL if waiting is not known to help */
} failures[] = {
    {-EINVAL, 400, "invalid"},
    {-ENOKEY, 401, "unauthenticated"},
    {-EACCES, 403, "forbidden"},
    {FAILURE_FILE_DENIED, 403, "permission-denied"},
    {FAILURE_NO_SUCH_FILE, 404, "no-such-file"},
    {FAILURE_DISK_FULL, 507, "disk-full"},
    {-ENOENT, 404, "not-found"},
    {-ENOSYS, 405, "no-such-method"},
    {-EEXIST, 409, "exists"},
    {-EBUSY, 409, "conflict"},
    {-EFBIG, 413, "too-large"},
    {-ETOOMANYREFS, 429, "rate-limited", "1"},
    {-EUSERS, 429, "over-limit", "1"},
    {-EDQUOT, 429, "no-room", "10"},
    {-ENOTCONN, 502, "unreachable"},
    {-EAGAIN, 503, "busy"},
    {0, 500, "internal"},
};

unsigned http_prepare_failure(HttpRequest *request, int code, const char *message, char **ret_body) {
    _cleanup_json_ json_t *body = NULL;
    _cleanup_free_ char *text = NULL;
    size_t i = 0;

    while (failures[i].code != code && failures[i].code != 0)
        i++;
    if (failures[i].retry_seconds) {
        http_add_header(request, "Retry-After", failures[i].retry_seconds);
        http_delay_response(request);
    }

    body = json_build("{s{ss so}}", "error", "code", failures[i].name, "message", json_text(message));
    text = json_format(body, false);
    *ret_body = xasprintf("%s\n", text);
    return failures[i].status;
}

void http_fail(HttpRequest *request, int code, const char *message) {
    _cleanup_free_ char *body = NULL;
    unsigned status = http_prepare_failure(request, code, message, &body);

    http_respond(request, status, "application/json", body);
}
